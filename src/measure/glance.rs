//! What a transcript misses most: an interface's regions, and which lines of a log are red.

use super::{Colour, Kind, Layout, Shape, Text};
use crate::{ocr::Transcript, picture::Rect, statistics::median, text::one_line};

const MAX_CHARS: usize = 600;

pub fn annotate(transcript: &mut Transcript, layout: &Layout) {
    if is_interface(layout) {
        transcript.layout = Some(main_regions(layout));
        return;
    }
    let usual = Highlights::usual_in(&layout.texts);
    for line in layout
        .texts
        .chunk_by(|first, second| first.line == second.line)
    {
        let name = usual.standing_out(line);
        transcript.lines[line[0].line].highlight = name.map(String::from);
    }
}

/// A terminal's status bar and a document's table have boxes too.
fn is_interface(layout: &Layout) -> bool {
    let Some(page) = layout.palette.first() else {
        return false;
    };
    let boxes = layout
        .shapes
        .iter()
        .filter(|it| matches!(it.kind, Kind::Box | Kind::Gradient));
    let distinct: Vec<&Shape> = boxes
        .filter(|it| (it.fill != page.color || it.radius > 0) && !it.area.is_near(layout.area, 8))
        .filter(|it| layout.texts.iter().any(|text| it.area.holds(text.area)))
        .collect();
    let controls = distinct
        .iter()
        .filter(|it| is_control(it, layout.area))
        .count();
    let sidebars = distinct
        .iter()
        .filter(|it| is_sidebar(it, layout.area))
        .count();
    let others = distinct
        .iter()
        .filter(|it| !is_table_row(it, &distinct))
        .count();
    let has_controls = controls + sidebars >= 1 && distinct.len() >= 2;
    !is_fixed_width(&layout.texts) && (has_controls || others >= 4)
}

fn is_control(shape: &Shape, page: Rect) -> bool {
    shape.radius > 0 && shape.area.size() * 20 < page.size()
}

fn is_sidebar(shape: &Shape, page: Rect) -> bool {
    shape.area.height * 3 > page.height * 2 && shape.area.width * 2 < page.width
}

fn is_table_row(shape: &Shape, all: &[&Shape]) -> bool {
    let alike = all.iter().filter(|other| {
        other.fill == shape.fill && other.area.height.abs_diff(shape.area.height) <= 2
    });
    alike.count() > 2
}

/// Then every word is as wide as its letters are many.
fn is_fixed_width(texts: &[Text]) -> bool {
    let words = texts
        .iter()
        .flat_map(|text| &text.words)
        .filter(|word| word.text.len() >= 4 && word.text.is_ascii());
    let pitches: Vec<f32> = words
        .map(|word| word.area.width as f32 / (word.text.len() as f32 - 0.2))
        .collect();
    let Some(usual) = median(pitches.iter().copied()) else {
        return false;
    };
    let regular = pitches
        .iter()
        .filter(|&&pitch| (pitch / usual - 1.0).abs() < 0.05);
    pitches.len() >= 6 && regular.count() * 4 >= pitches.len() * 3
}

fn main_regions(layout: &Layout) -> String {
    let colours: Vec<String> = layout
        .palette
        .iter()
        .take(5)
        .map(|it| it.color.to_string())
        .collect();
    let mut summary = format!(
        "Layout (x,y,width,height; measure it for more). Colours: {}.",
        colours.join(" ")
    );
    let shapes = layout
        .shapes
        .iter()
        .filter(|it| it.kind != Kind::Rule && !it.area.is_near(layout.area, 2));
    // Size alone would leave out the one bright button.
    let mut fills: Vec<Colour> = Vec::new();
    let (first_of_fill, others): (Vec<&Shape>, Vec<&Shape>) = shapes.partition(|shape| {
        let is_new = fills.len() < 7 && !fills.contains(&shape.fill);
        fills.extend(is_new.then_some(shape.fill));
        is_new
    });
    for shape in first_of_fill.into_iter().chain(others) {
        let mut item = format!("\n{} {}", shape.area, shape.fill);
        let own_text = layout
            .texts
            .iter()
            .find(|text| layout.box_around(text.area) == Some(shape));
        if shape.kind == Kind::Picture {
            item += " picture";
        } else if let Some(text) = own_text {
            item += &format!(" {:?}", one_line(&text.text, 16));
        }
        // Two line breaks set it apart.
        if summary.chars().count() + item.chars().count() + 2 > MAX_CHARS {
            break;
        }
        summary += &item;
    }
    summary
}

/// What most of the text is, which therefore does not stand out.
struct Highlights {
    ink: Option<&'static str>,
    paper: Option<&'static str>,
}

impl Highlights {
    fn usual_in(texts: &[Text]) -> Self {
        Self {
            ink: prevailing(texts, ink_name, 0.85),
            paper: prevailing(texts, paper_name, 0.85),
        }
    }

    fn standing_out(&self, line: &[Text]) -> Option<&'static str> {
        let paper = prevailing(line, paper_name, 0.5).filter(|it| Some(*it) != self.paper);
        paper.or_else(|| prevailing(line, ink_name, 0.5).filter(|it| Some(*it) != self.ink))
    }
}

fn ink_name(text: &Text) -> Option<&'static str> {
    name_of(text.color.hue(48)?)
}

/// A diff tints its lines only faintly.
fn paper_name(text: &Text) -> Option<&'static str> {
    name_of(text.background.hue(14)?)
}

fn name_of(hue: f32) -> Option<&'static str> {
    match hue {
        ..18.0 | 340.0.. => Some("red"),
        35.0..68.0 => Some("yellow"),
        75.0..170.0 => Some("green"),
        _ => None,
    }
}

/// The name that at least this share of the characters has.
fn prevailing(
    texts: &[Text],
    name: fn(&Text) -> Option<&'static str>,
    share: f32,
) -> Option<&'static str> {
    let total = length_of(texts.iter());
    ["red", "green", "yellow"].into_iter().find(|&wanted| {
        let named = texts.iter().filter(|it| name(it) == Some(wanted));
        total > 0.0 && length_of(named) >= total * share
    })
}

fn length_of<'a>(texts: impl Iterator<Item = &'a Text>) -> f32 {
    texts.map(|it| it.text.len()).sum::<usize>() as f32
}
