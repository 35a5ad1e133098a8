//! One reading in a report: a heading, labelled fields, and the answer or the failure.

use super::{defuse::defused, labels::Labels, short_hash, translate::translate};
use crate::{
    error::Code,
    picture,
    reading::result::{Answer, Note, Reading, Source, Subject},
    text::one_line,
};

const MAX_FIELD_CHARS: usize = 2000;

pub(super) struct Section {
    heading: &'static str,
    pub source: String,
    pub place: String,
    subjects: String,
    pub model: String,
    pub slices: String,
    notes: String,
    /// Notes that are the same for every picture, and so need saying only once.
    pub advice: String,
    lead: String,
    answer: String,
}

impl Section {
    /// `place` is its number, and how many there are.
    pub fn of(reading: &Reading, place: (usize, usize), labels: &Labels) -> Self {
        let seen_at = reading.outcome.as_ref().ok().and_then(seen_at);
        let seen_at = seen_at.filter(|_| reading.subjects.len() == 1);
        let subjects = reading.subjects.iter();
        let mut section = Self {
            heading: labels.result,
            source: field(labels.source, &sources(reading, labels)),
            place: field(labels.number, &format!("{}/{}", place.0, place.1)),
            subjects: subjects
                .map(|it| subject_fields(it, seen_at, labels))
                .collect(),
            model: String::new(),
            slices: String::new(),
            notes: String::new(),
            advice: String::new(),
            lead: "\n".into(),
            answer: String::new(),
        };
        match &reading.outcome {
            Ok(answer) => {
                section.model = field(labels.model, &answer.model);
                section.answer = answer.annotated_text();
                section
                    .answer
                    .extend(reading.changes.iter().flat_map(|it| ["\n\n", it]));
                for note in reading.notes.iter().chain(&answer.notes) {
                    let line = note_field(note, labels);
                    match note {
                        Note::Picture(picture::Note::Shrunk(_)) if seen_at.is_some() => {}
                        Note::Picture(picture::Note::Sliced(_)) => section.slices += &line,
                        Note::OwnText | Note::OcrOnly | Note::OcrUnread => section.advice += &line,
                        _ => section.notes += &line,
                    }
                }
            }
            Err(failure) => {
                section.heading = match failure.code {
                    Code::Skipped => labels.skipped,
                    _ => labels.failure,
                };
                for note in &reading.notes {
                    section.notes += &note_field(note, labels);
                }
                section.lead = field(labels.code, &failure.code.to_string());
                section.lead += &translate(&failure.message, labels.language);
            }
        }
        section
    }

    /// How long it is without its answer.
    pub fn wrapper_chars(&self) -> usize {
        self.heading.chars().count() + 1 + self.fields().chars().count()
    }

    fn fields(&self) -> String {
        let Self {
            source,
            place,
            subjects,
            model,
            slices,
            notes,
            advice,
            lead,
            ..
        } = self;
        format!("{source}{place}{subjects}{model}{slices}{notes}{advice}{lead}")
    }

    pub fn to_text(&self) -> String {
        format!(
            "{}\n{}",
            self.heading,
            defused(&(self.fields() + &self.answer))
        )
    }
}

fn seen_at(answer: &Answer) -> Option<(u32, u32)> {
    answer.notes.iter().find_map(|note| match note {
        Note::Picture(picture::Note::Shrunk(size)) => Some(*size),
        _ => None,
    })
}

fn subject_fields(subject: &Subject, seen_at: Option<(u32, u32)>, labels: &Labels) -> String {
    let (width, height) = subject.size;
    let mut lines = vec![
        (labels.hash, short_hash(&subject.sha256)),
        (labels.size, format!("{width}x{height}")),
    ];
    if let Some(page) = subject.page {
        let label = if page.millis.is_some() {
            labels.frame
        } else {
            labels.page
        };
        lines.push((label, format!("{}/{}", page.number, page.count)));
        lines.extend(page.time().map(|time| (labels.time, time)));
    }
    lines.extend(subject.crop.map(|crop| (labels.crop, crop.to_string())));
    lines.extend(seen_at.map(|(width, height)| (labels.seen_at, format!("{width}x{height}"))));
    lines
        .iter()
        .map(|(label, value)| field(label, value))
        .collect()
}

fn note_field(note: &Note, labels: &Labels) -> String {
    field(labels.note, &translate(&note.to_string(), labels.language))
}

fn field(label: &str, value: &str) -> String {
    format!("{label}{}\n", one_line(value, MAX_FIELD_CHARS))
}

pub(super) fn sources(reading: &Reading, labels: &Labels) -> String {
    let names: Vec<String> = reading
        .sources
        .iter()
        .map(|it| source(it, labels))
        .collect();
    one_line(&names.join(", "), MAX_FIELD_CHARS)
}

fn source(source: &Source, labels: &Labels) -> String {
    match source {
        Source::Attachment(number) => format!("{} {number}", labels.attachment),
        Source::Clipboard => labels.clipboard.into(),
        Source::File(path) => path.clone(),
        Source::Tool {
            name,
            path: Some(path),
        } => format!("{} {name}: {path}", labels.tool),
        Source::Tool { name, path: None } => format!("{} {name}", labels.tool),
        Source::Recalled => labels.recalled.into(),
    }
}
