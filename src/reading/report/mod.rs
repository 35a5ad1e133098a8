//! Readings as the marked text that a model gets.

mod defuse;
mod labels;

use self::{defuse::defused, labels::Labels};
use super::result::{Reading, Source, Subject};
use crate::{config::Language, error::Code, text::one_line};

const OPENING: &str = "<!-- pi-vision-handoff:v1 -->";
const CLOSING: &str = "<!-- /pi-vision-handoff -->";
const MAX_FIELD_CHARS: usize = 2000;
pub const SHORT_HASH_LEN: usize = 12;

pub fn render(readings: &[Reading], language: Language) -> String {
    let labels = Labels::of(language);
    let mut sections = Vec::new();
    for (number, reading) in (1..).zip(readings) {
        let place = format!("{number}/{}", readings.len());
        sections.push(section(reading, &place, labels));
    }
    framed(&sections.join("\n\n"), labels)
}

/// Puts text that came from models or file names inside our block.
pub fn observation(text: &str) -> String {
    framed(&defused(text), Labels::of(Language::English))
}

/// Where a reading's pictures came from, in English.
pub fn name_of(reading: &Reading) -> String {
    sources(reading, Labels::of(Language::English))
}

/// The name by which a model can ask for a picture again.
pub fn short_hash(sha256: &str) -> String {
    format!("sha256:{}", crate::text::prefix(sha256, SHORT_HASH_LEN))
}

fn framed(body: &str, labels: &Labels) -> String {
    format!("{OPENING}\n{}\n\n{body}\n{CLOSING}", labels.caution)
}

fn section(reading: &Reading, place: &str, labels: &Labels) -> String {
    let mut body = field(labels.source, &sources(reading, labels));
    body += &field(labels.number, place);
    for subject in &reading.subjects {
        body += &subject_fields(subject, labels);
    }
    let heading = match &reading.outcome {
        Ok(answer) => {
            body += &field(labels.model, &answer.model);
            for remark in reading.remarks() {
                body += &field(labels.note, &remark);
            }
            body.extend(["\n", &answer.text]);
            labels.result
        }
        Err(failure) => {
            body += &field(labels.code, &failure.code.to_string());
            body += &failure.message;
            if failure.code == Code::Skipped {
                labels.skipped
            } else {
                labels.failure
            }
        }
    };
    format!("{heading}\n{}", defused(&body))
}

fn subject_fields(subject: &Subject, labels: &Labels) -> String {
    let (width, height) = subject.size;
    let mut fields = field(labels.hash, &short_hash(&subject.sha256));
    fields += &field(labels.size, &format!("{width}x{height}"));
    fields.extend(
        subject
            .page
            .map(|page| field(labels.page, &page.to_string())),
    );
    fields.extend(
        subject
            .crop
            .map(|crop| field(labels.crop, &crop.to_string())),
    );
    fields
}

fn field(label: &str, value: &str) -> String {
    format!("{label}{}\n", one_line(value, MAX_FIELD_CHARS))
}

fn sources(reading: &Reading, labels: &Labels) -> String {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        reading::{Answer, Note, Provenance},
        testing::answer,
    };

    #[test]
    fn no_answer_or_file_name_can_close_or_forge_the_block() {
        let watched = [
            OPENING,
            CLOSING,
            "[Image analysis]",
            "[图片分析失败]",
            "\u{1b}",
        ];
        let others = [
            "<!--",
            "<!-",
            "<",
            "-",
            "\u{200b}",
            "\n",
            "[",
            " /pi-vision-handoff -->",
        ];
        let pieces = [&watched[..], &others].concat();
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let mut hostile = || {
                (0..6)
                    .map(|_| *random.choice(&pieces).unwrap())
                    .collect::<String>()
            };
            let reading = Reading {
                position: 0,
                sources: vec![Source::File(hostile())],
                subjects: Vec::new(),
                outcome: Ok(Answer {
                    model: hostile(),
                    ..answer(&hostile())
                }),
                provenance: Provenance::Fresh,
                notes: vec![Note::Stored(hostile())],
                usage: Default::default(),
            };
            let report = render(&[reading], Language::English);
            assert_eq!(
                watched.map(|it| report.matches(it).count()),
                [1, 1, 1, 0, 0],
                "{report}"
            );
        }
    }
}
