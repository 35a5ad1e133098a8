//! Readings as the marked text that a model gets, and as plain text for a person.

mod defuse;
mod labels;
mod section;
mod translate;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use self::{defuse::defused, labels::Labels, section::Section, translate::translate};
use super::result::Reading;
use crate::{
    config::{LOCAL_OCR, Language},
    picture::Page,
    secret::digest_of,
};

const OPENING: &str = "<!-- pi-vision-handoff:v1 -->";
const CLOSING: &str = "<!-- /pi-vision-handoff -->";
/// Around one picture's answer, once the advice has been given.
const MAX_WRAPPER_CHARS: usize = 200;
pub const SHORT_HASH_LEN: usize = 12;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Report {
    /// Stands alone: it says what it is, and how to look again.
    pub text: String,
    pub shorter: Shorter,
}

/// What will do in the place of a report, given what comes before it in the conversation.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Shorter {
    /// Equal for reports that give the same advice.
    pub advice: String,
    /// For when that advice has been given.
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Repeat {
    /// Equal for reports with the same answer about the same picture.
    pub id: String,
    pub text: String,
}

/// What the reports so far in one conversation have said. The Pi shim keeps the same count.
#[derive(Default)]
pub struct Said(HashSet<String>);

impl Said {
    /// The shortest form of the next report.
    pub fn shorten<'a>(&mut self, text: &'a str, shorter: &'a Shorter) -> &'a str {
        match &shorter.repeat {
            Some(repeat) if !self.0.insert(repeat.id.clone()) => &repeat.text,
            _ if self.0.insert(shorter.advice.clone()) => text,
            _ => &shorter.text,
        }
    }
}

impl Report {
    /// `has_tools` says whether its reader can call `vision_analyze`.
    pub fn of(readings: &[Reading], language: Language, has_tools: bool) -> Self {
        let labels = Labels::of(language);
        let mut sections = sections(readings, labels);
        let mut preamble = labels.caution.to_owned();
        let can_look_again = has_tools && readings.iter().any(|it| !it.subjects.is_empty());
        if can_look_again {
            preamble.extend(["\n", labels.look_again]);
        }
        let text = framed(&format!("{preamble}\n"), &joined(&sections));

        sections
            .iter_mut()
            .for_each(|section| section.advice.clear());
        if let [only] = sections.as_mut_slice() {
            trim(only, labels);
        }
        let advice = if can_look_again {
            "look again"
        } else {
            "caution"
        };
        let shorter = Shorter {
            advice: advice.into(),
            text: framed(labels.short_caution, &joined(&sections)),
            repeat: repeat(readings, labels),
        };
        Self { text, shorter }
    }

    /// Adds a line to each of its forms.
    pub fn followed_by(mut self, line: &str) -> Self {
        let repeat = self.shorter.repeat.as_mut().map(|repeat| &mut repeat.text);
        for text in [&mut self.text, &mut self.shorter.text]
            .into_iter()
            .chain(repeat)
        {
            text.extend(["\n", line]);
        }
        self
    }
}

/// The answers first, and no frame.
pub fn for_person(readings: &[Reading], language: Language) -> String {
    let mut paragraphs = Vec::new();
    for reading in readings {
        let mut lines = Vec::new();
        if readings.len() > 1 || page_of(reading).is_some() {
            lines.push(format!("== {} ==", title_of(reading)));
        }
        match &reading.outcome {
            Ok(answer) => {
                lines.push(format!("{}\n", answer.annotated_text()));
                lines.extend(reading.changes.iter().map(|changes| format!("{changes}\n")));
                lines.push(format!("({})", answer.model));
            }
            Err(failure) => lines.push(translate(&failure.to_string(), language)),
        }
        lines.extend(reading.remarks().iter().map(|it| translate(it, language)));
        paragraphs.push(lines.join("\n"));
    }
    crate::text::printable(&paragraphs.join("\n\n"))
}

fn sections(readings: &[Reading], labels: &Labels) -> Vec<Section> {
    let mut given = HashSet::new();
    let sections = (1..).zip(readings).map(|(number, reading)| {
        let mut section = Section::of(reading, (number, readings.len()), labels);
        if !given.insert(section.advice.clone()) {
            section.advice.clear();
        }
        section
    });
    sections.collect()
}

fn joined(sections: &[Section]) -> String {
    let texts: Vec<String> = sections.iter().map(Section::to_text).collect();
    texts.join("\n\n")
}

/// Leaves out what there is no room for, and what matters least with one picture.
fn trim(section: &mut Section, labels: &Labels) {
    section.place.clear();
    let is_ocr = section.model.contains(LOCAL_OCR);
    let source = std::mem::take(&mut section.source);
    let model = std::mem::take(&mut section.model);
    let slices = std::mem::take(&mut section.slices);
    let needed = framed(labels.short_caution, "").chars().count() + section.wrapper_chars();
    // A failure or a long note is past the limit anyway, and needs them most.
    let mut room = MAX_WRAPPER_CHARS.checked_sub(needed).unwrap_or(usize::MAX);
    let mut by_priority = [
        (&mut section.source, source),
        (&mut section.model, model),
        (&mut section.slices, slices),
    ];
    // Nothing else says that this is text only.
    if is_ocr {
        by_priority.swap(0, 1);
    }
    for (field, line) in by_priority {
        if let Some(left) = room.checked_sub(line.chars().count()) {
            *field = line;
            room = left;
        }
    }
}

fn repeat(readings: &[Reading], labels: &Labels) -> Option<Repeat> {
    let [reading] = readings else { return None };
    let [subject] = reading.subjects.as_slice() else {
        return None;
    };
    let answer = reading.outcome.as_ref().ok()?;
    Some(Repeat {
        id: short_digest(&(
            &subject.sha256,
            subject.crop,
            subject.page_number(),
            answer.annotated_text(),
            &reading.changes,
        )),
        text: format!("({} {})", short_hash(&subject.sha256), labels.repeat),
    })
}

fn short_digest(value: &impl Serialize) -> String {
    digest_of(value)[..2 * SHORT_HASH_LEN].to_owned()
}

/// Puts text that came from models or file names inside our block.
pub fn observation(text: &str) -> String {
    let caution = Labels::of(Language::English).caution;
    framed(&format!("{caution}\n"), &defused(text))
}

/// Where a reading's pictures came from, in English.
pub fn name_of(reading: &Reading) -> String {
    section::sources(reading, Labels::of(Language::English))
}

/// The same with its page or frame.
pub fn title_of(reading: &Reading) -> String {
    match page_of(reading) {
        Some(page) => format!("{}, {page}", name_of(reading)),
        None => name_of(reading),
    }
}

fn page_of(reading: &Reading) -> Option<Page> {
    match reading.subjects.as_slice() {
        [only] => only.page,
        _ => None,
    }
}

/// The name by which a model can ask for a picture again.
pub fn short_hash(sha256: &str) -> String {
    format!("sha256:{}", crate::text::prefix(sha256, SHORT_HASH_LEN))
}

fn framed(preamble: &str, body: &str) -> String {
    format!("{OPENING}\n{preamble}\n{body}\n{CLOSING}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        picture,
        reading::{Answer, Note, Provenance, Source, Subject},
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
                notes: vec![Note::Stored(hostile())],
                ..reading(
                    hostile(),
                    Answer {
                        model: hostile(),
                        ..answer(&hostile())
                    },
                )
            };
            let Report { text, shorter } = Report::of(&[reading], Language::English, true);
            for report in [text, shorter.text] {
                let counts = watched.map(|it| report.matches(it).count());
                assert_eq!(counts, [1, 1, 1, 0, 0], "{report}");
            }
        }
    }

    fn reading(name: String, answer: Answer) -> Reading {
        let subject = Subject {
            is_only_text: false,
            sha256: "ab".repeat(32),
            size: (12_000, 9000),
            crop: None,
            page: None,
            paths: Vec::new(),
        };
        Reading {
            position: 0,
            sources: vec![Source::File(name)],
            subjects: vec![subject],
            outcome: Ok(answer),
            provenance: Provenance::Fresh,
            notes: Vec::new(),
            changes: None,
            usage: Default::default(),
        }
    }

    #[test]
    fn a_later_report_has_at_most_200_characters_of_wrapper_and_keeps_the_hash() {
        let shrunk = Note::Picture(picture::Note::Shrunk((2000, 1500)));
        let sliced = Note::Picture(picture::Note::Sliced(10));
        for notes in [
            vec![],
            vec![shrunk],
            vec![sliced],
            vec![Note::OcrOnly, Note::OcrUnread],
        ] {
            for (length, language) in
                (1..90).zip([Language::English, Language::Japanese].iter().cycle())
            {
                let stored = notes.iter().map(Note::to_string).collect();
                let answer = Answer {
                    model: "m".repeat(length),
                    notes: Note::restore(stored),
                    ..answer("")
                };
                let later =
                    Report::of(&[reading("s".repeat(90 - length), answer)], *language, true)
                        .shorter
                        .text;
                assert!(
                    later.chars().count() <= 200 && later.contains("sha256:abab"),
                    "{later}"
                );
            }
        }
    }
}
