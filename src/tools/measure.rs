//! `vision_measure` and `measure`: positions, sizes and colours, without any vision model.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Definition, Effect, Output, Toolbox, analyze, arguments};
use crate::{
    config::LOCAL_OCR,
    document::Pages,
    error::{Code, Result},
    measure::{
        Colour,
        find::{Match, find},
        outline,
    },
    picture::{self, Point, Rect, View},
    reading::{Input, Note, Reader, Reuse, Survey, local, report},
    text::{count, one_line},
    vision::Question,
};

pub const NAME: &str = "vision_measure";
/// With the frame around it.
const MAX_CHARS: usize = 6000;
const FRAME_CHARS: usize = 220;
const MAX_LISTED_MATCHES: usize = 30;
const MAX_POINTS: usize = 100;

pub fn definition() -> Definition {
    let description = "Exact boxes, colours and font sizes in a screenshot.";
    Definition::of::<Arguments>(NAME, description, Effect::None)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Arguments {
    /// File or sha256: hash
    path: String,
    /// A label to locate or click
    find: Option<String>,
    /// x,y: its colour
    #[serde(default, deserialize_with = "points")]
    #[schemars(with = "String")]
    at: Vec<Point>,
    crop: Option<String>,
    #[serde(default, alias = "page", deserialize_with = "arguments::pages")]
    #[schemars(with = "Option<String>")]
    pages: Option<Pages>,
}

pub struct Request {
    pub input: Input,
    pub find: Option<String>,
    pub at: Vec<Point>,
    /// Also where only colours at points are asked for, which need no OCR.
    pub needs_layout: bool,
}

pub struct Measurement {
    pub view: View,
    pub survey: Option<Arc<Survey>>,
    find: Option<String>,
    pub matches: Vec<Match>,
    pub colours: Vec<Sample>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Sample {
    at: Point,
    color: Colour,
}

pub(super) async fn call(toolbox: &Toolbox, arguments: Arguments) -> Result<Output> {
    let mut input = analyze::input_named(toolbox, arguments.path).await;
    input.pages = arguments.pages;
    input.crop = analyze::parse_crop(arguments.crop)?;
    let request = Request {
        input,
        find: arguments.find,
        at: arguments.at,
        needs_layout: false,
    };
    let text = run(toolbox, request).await?.to_text();
    Ok(Output {
        for_person: Some(text.clone()),
        ..Output::success(report::observation(&text))
    })
}

pub async fn run(toolbox: &Toolbox, request: Request) -> Result<Measurement> {
    let Request {
        input,
        find: label,
        at,
        needs_layout,
    } = request;
    if at.len() > MAX_POINTS {
        return Err(Code::BadArgument.because(format!("Name at most {MAX_POINTS} points")));
    }
    if label.as_ref().is_some_and(|label| label.trim().is_empty()) {
        return Err(Code::BadArgument.because("The label to find is empty"));
    }
    let view = input.open_one(&toolbox.context).await?;
    let mut notes = Vec::new();
    if input.known_as.is_some() {
        let size = view.picture().size();
        notes.push(format!(
            "{} All figures are the copy's.",
            Note::SmallerCopyRead { size }
        ));
    }
    if view.picture().is_lossy() {
        notes.push("The picture is compressed with loss, so all figures are approximate.".into());
    }
    let colours = colours_at(&at, &view, &mut notes).await?;
    let needs_survey = needs_layout || label.is_some() || at.is_empty();
    if needs_survey && view.reduced_size().is_some() {
        return Err(Code::ImageTooLarge.with_fix(
            "The photo is too large to measure all at once",
            "Give a crop.",
        ));
    }
    let survey = if needs_survey {
        Some(survey(toolbox, input, &view).await?)
    } else {
        None
    };
    let stopped_at_y = survey.as_ref().and_then(|it| it.transcript.stopped_at_y);
    notes.extend(stopped_at_y.map(|at_y| Note::OcrStopped { at_y }.to_string()));
    if view.picture().page().is_some() {
        notes.push(picture::Note::OtherPages.to_string());
    }
    notes.extend(view.picture().gaps().iter().map(ToString::to_string));
    let matches = survey
        .as_ref()
        .zip(label.as_ref())
        .map(|(survey, label)| find(&survey.layout, label));
    Ok(Measurement {
        matches: matches.unwrap_or_default(),
        find: label,
        view,
        survey,
        colours,
        notes,
    })
}

/// Points are in the whole picture's pixels, whatever the crop.
async fn colours_at(points: &[Point], view: &View, notes: &mut Vec<String>) -> Result<Vec<Sample>> {
    if points.is_empty() {
        return Ok(Vec::new());
    }
    let (width, height) = view.picture().size();
    if let Some(outside) = points
        .iter()
        .find(|point| !Rect::whole((width, height)).contains((point.0, point.1)))
    {
        let cause = format!("The point {outside} lies outside the {width}x{height} image");
        return Err(Code::BadArgument.because(cause));
    }
    let around = points
        .iter()
        .map(|point| Rect::pixel(point.0, point.1))
        .reduce(Rect::union)
        .expect("there are points");
    let pixels = View::new(view.picture().clone(), u32::MAX)
        .cropped(Some(around))?
        .pixels()
        .await?;
    if pixels.had_transparency {
        notes.push("The picture has transparency, and was put on a plain background.".into());
    }
    let sample = |&at: &Point| Sample {
        at,
        color: Colour::at(&pixels.rgb, at.0 - around.x, at.1 - around.y),
    };
    Ok(points.iter().map(sample).collect())
}

/// Through a reader, so that a later command finds the OCR in the library.
async fn survey(toolbox: &Toolbox, input: Input, view: &View) -> Result<Arc<Survey>> {
    let context = &toolbox.context;
    if let Some(survey) = local::recent_survey(context, view) {
        return Ok(survey);
    }
    let opened = Input {
        crop: None,
        known_as: None,
        ..input.narrowed_to(view.clone())
    };
    let cache = analyze::cache(toolbox).await;
    let reader = Reader::new(context, Question::new("", None), cache, Reuse::Whole).await;
    let reader = reader.with_chain(context.chain().await.only_named(LOCAL_OCR)?);
    let mut answer = reader
        .read_in_order(vec![vec![opened]])
        .await
        .remove(0)
        .outcome?;
    local::survey(context, view, answer.transcripts.pop()).await
}

impl Measurement {
    pub fn to_text(&self) -> String {
        let (width, height) = self.view.picture().size();
        let mut heading = format!(
            "{} {width}x{height}",
            report::short_hash(self.view.picture().sha256())
        );
        heading.extend(self.view.picture().page().map(|page| format!(", {page}")));
        heading.extend(self.view.crop().map(|crop| format!(", crop {crop}")));
        let mut lines = vec![heading];
        lines.extend(self.notes.iter().cloned());
        lines.extend(
            self.colours
                .iter()
                .map(|it| format!("At {}: {}", it.at, it.color)),
        );
        match (&self.find, &self.survey) {
            (Some(label), _) => lines.extend(self.list_matches(label)),
            (None, Some(survey)) => {
                let used = FRAME_CHARS + lines.join("\n").chars().count();
                lines.push(outline::render(
                    &survey.layout,
                    MAX_CHARS.saturating_sub(used),
                ));
            }
            (None, None) => {}
        }
        lines.join("\n")
    }

    fn list_matches(&self, label: &str) -> Vec<String> {
        let label = one_line(label, 100);
        if self.matches.is_empty() {
            return vec![format!(
                "No text like {label:?} was found. An icon has none; measure without find to see all."
            )];
        }
        let mut lines = vec![format!(
            "{label:?} is in {}, the best first:",
            count(self.matches.len(), "place")
        )];
        let (described, others) = self
            .matches
            .split_at(self.matches.len().min(MAX_LISTED_MATCHES));
        for Match {
            text,
            area,
            point,
            exact,
            control,
            ..
        } in described
        {
            let mut line = format!("click {point} {:?} at {area}", one_line(text, 40));
            line.extend((!exact).then_some(" (one character differs)"));
            line.extend(control.as_ref().map(|shape| format!(", in {shape}")));
            lines.push(line);
        }
        if !others.is_empty() {
            let points: Vec<String> = others.iter().map(|found| found.point.to_string()).collect();
            let points = one_line(&points.join("; "), 1000);
            lines.push(format!("And at {points} (a crop narrows the search)"));
        }
        lines
    }
}

/// Models write one point or several, as text or as numbers.
fn points<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<Point>, D::Error> {
    let given = serde_json::Value::deserialize(source)?.to_string();
    let numbers = given.split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | '-'));
    let numbers: Vec<&str> = numbers.filter(|number| !number.is_empty()).collect();
    if numbers.is_empty() && given != "[]" {
        return Err(serde::de::Error::custom("a point is X,Y in pixels"));
    }
    numbers
        .chunks(2)
        .map(|pair| pair.join(",").parse().map_err(serde::de::Error::custom))
        .collect()
}
