use image::{Rgb, RgbImage};

use super::arrange;
use crate::{
    ocr::{placed::Placed, transcript::Transcript},
    picture::Rect,
};

/// Lines of text set at 8 pixels a character, from this corner, this far apart.
fn block(text: &str, left: u32, top: u32, step: u32) -> Vec<Placed> {
    let mut words = Vec::new();
    for (baseline, line) in (top..).step_by(step as usize).zip(text.lines()) {
        let mut x = left;
        for word in line.split(' ') {
            let area = Rect {
                x,
                y: baseline - 10,
                width: word.len() as u32 * 8,
                height: 10,
            };
            x = area.right() + 8;
            if !word.is_empty() {
                words.push(Placed {
                    text: Some(word.into()),
                    area,
                    confidence: 1.0,
                    baseline,
                    cap: 10.0,
                    pitch: Some(8.0),
                });
            }
        }
    }
    words
}

fn read(blocks: &[Vec<Placed>], background: impl Fn(u32, u32) -> u8) -> String {
    let pixels = RgbImage::from_fn(1200, 300, |x, y| Rgb([background(x, y); 3]));
    Transcript {
        layout: None,
        lines: arrange(blocks.concat(), &pixels),
        stopped_at_y: None,
    }
    .to_text()
}

#[test]
fn two_columns_of_prose_are_read_in_turn_under_their_title() {
    let title = "A title that runs across both of the columns below it";
    let first = "The tide comes in twice a\nday along most of the open\ncoast and goes out again";
    let second = "in between, leaving sand\nand weed where the boats\nwere afloat that morning";
    let blocks = [
        block(title, 10, 20, 18),
        block(first, 10, 60, 18),
        block(second, 250, 60, 18),
    ];
    assert_eq!(
        read(&blocks, |_, _| 255),
        [title, first, second].join("\n\n")
    );
}

#[test]
fn a_sidebar_comes_before_its_editor_even_where_their_lines_are_level() {
    let files = "main.rs\nlib.rs\nCargo.toml\nREADME";
    let code = "1 fn main() {\n2     let port = 80;\n3     serve(port);\n4 }";
    let blocks = [block(files, 10, 20, 18), block(code, 200, 20, 18)];
    assert_eq!(
        read(&blocks, |x, _| if x < 170 { 40 } else { 30 }),
        [files, code].join("\n\n")
    );
}

#[test]
fn a_table_keeps_its_rows_across_any_gap() {
    let names = "Consulting services for the month of March\n\
        Hosting and storage, as agreed in the offer\nTravel";
    let amounts = "EUR 1,200.00\nEUR 80.00\nEUR 315.50";
    let text = read(
        &[block(names, 10, 20, 24), block(amounts, 1000, 20, 24)],
        |_, _| 255,
    );
    let rows: Vec<String> = text
        .lines()
        .map(|it| it.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let expected: Vec<String> = names
        .lines()
        .zip(amounts.lines())
        .map(|(a, b)| format!("{a} {b}"))
        .collect();
    assert_eq!(rows, expected);
}
