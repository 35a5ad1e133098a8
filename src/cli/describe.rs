//! `pi-vision describe`.

use anyhow::Result;
use serde::Serialize;

use super::{arguments::Describe, terminal::Terminal};
use crate::{
    error::Failure,
    ocr::{Line, Transcript},
    picture::{Picture, Rect},
    reading::{
        Input, Provenance, Reading, Source,
        report::{self, Report},
    },
    tools::{Toolbox, analyze},
};

/// Returns whether every image was read.
pub async fn run(toolbox: &Toolbox, arguments: Describe, terminal: Terminal) -> Result<bool> {
    let Describe {
        images,
        question,
        crop,
        pages,
        compare,
        force,
        model,
    } = arguments;
    let mut inputs = Vec::new();
    for name in images {
        inputs.push(input_named(toolbox, name).await);
    }
    let request = analyze::AnalyzeRequest {
        inputs,
        question,
        crop,
        is_from_user: true,
        pages,
        compare,
        force,
        model,
    };
    let analysis = analyze::run(toolbox, request).await?;
    let results = analysis.readings.iter().map(ReadingJson::of).collect();
    let text = if terminal.is_read_by_person() {
        report::for_person(&analysis.readings, analysis.language)
    } else {
        Report::of(&analysis.readings, analysis.language, false).text
    };
    terminal.print(&text, &Results { results });
    Ok(analysis
        .readings
        .iter()
        .all(|reading| reading.outcome.is_ok()))
}

/// `-` is standard input.
pub async fn input_named(toolbox: &Toolbox, name: String) -> Input {
    if name != "-" {
        return analyze::input_named(toolbox, name).await;
    }
    let context = &toolbox.context;
    let document = context.opener.read(std::io::stdin().lock());
    let picture = document.and_then(|document| Picture::first_of(&document));
    Input::new(
        Source::File("-".into()),
        picture.map(|picture| context.view(picture)),
    )
}

#[derive(Serialize)]
struct Results<'a> {
    results: Vec<ReadingJson<'a>>,
}

#[derive(Serialize)]
struct ReadingJson<'a> {
    source: String,
    sha256: Option<&'a str>,
    size: Option<(u32, u32)>,
    subjects: Vec<SubjectJson<'a>>,
    model: Option<&'a str>,
    cached: bool,
    text: Option<&'a str>,
    /// From OCR: its lines, and the boxes of text that it saw and could not read.
    lines: Vec<&'a Line>,
    unread: Vec<Rect>,
    notes: Vec<String>,
    error: Option<&'a Failure>,
}

#[derive(Serialize)]
struct SubjectJson<'a> {
    sha256: &'a str,
    crop: Option<Rect>,
    page: Option<u32>,
    /// How many the file has.
    pages: Option<u32>,
    /// When a frame appears.
    seconds: Option<f64>,
}

impl<'a> ReadingJson<'a> {
    fn of(reading: &'a Reading) -> Self {
        let first = reading.subjects.first();
        let answer = reading.outcome.as_ref().ok();
        let transcripts = answer.map_or(&[][..], |answer| &answer.transcripts);
        let subjects = reading.subjects.iter().map(|subject| SubjectJson {
            sha256: &subject.sha256,
            crop: subject.crop,
            page: subject.page_number(),
            pages: subject.page.map(|page| page.count),
            seconds: subject
                .page
                .and_then(|page| Some(page.millis? as f64 / 1000.0)),
        });
        Self {
            source: report::name_of(reading),
            sha256: first.map(|subject| subject.sha256.as_str()),
            size: first.map(|subject| subject.size),
            subjects: subjects.collect(),
            model: answer.map(|answer| answer.model.as_str()),
            cached: reading.provenance != Provenance::Fresh,
            text: answer.map(|answer| answer.text.as_str()),
            lines: transcripts
                .iter()
                .flat_map(|transcript| &transcript.lines)
                .collect(),
            unread: transcripts.iter().flat_map(Transcript::unread).collect(),
            notes: reading.remarks(),
            error: reading.outcome.as_ref().err(),
        }
    }
}
