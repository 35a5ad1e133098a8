//! What reading a picture comes to.

use std::{fmt, path::PathBuf};

use crate::{
    error::{Failure, Result},
    ocr::Transcript,
    picture::{self, Page, Rect, View},
    vision::{Remark, Summary, Usage},
};

/// One picture's result, or one comparison's.
#[derive(Clone, Debug)]
pub struct Reading {
    /// Its place among the tasks that were read together.
    pub position: usize,
    pub sources: Vec<Source>,
    /// Empty if no picture could be opened.
    pub subjects: Vec<Subject>,
    pub outcome: Result<Answer>,
    pub provenance: Provenance,
    /// About this reading, and so never stored with its answer.
    pub notes: Vec<Note>,
    /// What changed since the picture before it in its message, if that is the same screen.
    pub changes: Option<String>,
    pub usage: Usage,
}

/// How a picture came to us.
#[derive(Clone, Debug)]
pub enum Source {
    /// Counted from 1.
    Attachment(usize),
    Clipboard,
    File(String),
    Tool {
        name: String,
        path: Option<String>,
    },
    Recalled,
}

/// Exactly what was looked at.
#[derive(Clone, Debug)]
pub struct Subject {
    pub sha256: String,
    /// Of the whole picture, upright.
    pub size: (u32, u32),
    pub crop: Option<Rect>,
    /// `None` for a file with only one.
    pub page: Option<Page>,
    /// It is a whole page whose own text is all there is to it.
    pub is_only_text: bool,
    /// The files that hold it.
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub text: String,
    /// Who really answered.
    pub model: String,
    pub summary: Summary,
    pub notes: Vec<Note>,
    pub completeness: Completeness,
    /// From OCR, one for each subject. A Pi session keeps only the text.
    pub transcripts: Vec<Transcript>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Completeness {
    Whole,
    /// It would be cut off again, unless `maxTokens` is raised above this.
    CutOff {
        max_tokens: u32,
    },
    /// By time running out, or a connection breaking.
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    Fresh,
    Cached,
    /// The answer is that of the picture which this one is a copy of.
    Copy,
}

/// What the reader of an answer must know besides its text.
#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    /// An earlier model of the chain gave no answer, so this one is a fallback's.
    PassedOver {
        model: String,
        failure: Failure,
    },
    Picture(picture::Note),
    Answer(Remark),
    OwnText,
    OcrOnly,
    OcrUnread,
    OcrStopped {
        at_y: u32,
    },
    CopyOf(PathBuf),
    SmallerCopyRead {
        size: (u32, u32),
    },
    NotSaved(Failure),
    /// Any of the others, as a cache kept it.
    Stored(String),
}

const PASSED_OVER: &str = " did not answer. ";
/// Version 1 noted this of a first frame or page, which is now read with the others.
const FIRST_ONLY: [&str; 2] = ["only frame 1", "only page 1"];

impl Reading {
    pub fn is_from_fallback(&self) -> bool {
        self.notes
            .iter()
            .any(|note| matches!(note, Note::PassedOver { .. }))
    }

    /// Whether it has an answer, but less than the whole answer of the main model.
    pub fn is_second_best(&self) -> bool {
        let Ok(answer) = &self.outcome else {
            return false;
        };
        answer.completeness != Completeness::Whole || self.is_from_fallback()
    }

    /// Its own notes and its answer's, as sentences.
    pub fn remarks(&self) -> Vec<String> {
        let of_answer = self.outcome.iter().flat_map(|answer| &answer.notes);
        self.notes
            .iter()
            .chain(of_answer)
            .map(Note::to_string)
            .collect()
    }
}

impl Answer {
    /// For a reader who cannot see the picture: OCR's text with its colours and layout.
    pub fn annotated_text(&self) -> String {
        match self.transcripts.as_slice() {
            [only] if !only.lines.is_empty() => {
                // A page's remarks follow its lines.
                let rest = self.text.strip_prefix(&only.to_text()).unwrap_or_default();
                only.to_annotated_text() + rest
            }
            _ => self.text.clone(),
        }
    }
}

impl Subject {
    /// For a picture that is known only from an earlier report.
    pub fn whole(sha256: String, size: (u32, u32)) -> Self {
        Self {
            sha256,
            size,
            crop: None,
            page: None,
            is_only_text: false,
            paths: Vec::new(),
        }
    }

    pub fn page_number(&self) -> Option<u32> {
        self.page.map(|page| page.number)
    }

    /// Version 1 of each store knew only a file's first page, and left it out of its keys.
    pub fn is_first_page(&self) -> bool {
        self.page_number().is_none_or(|number| number == 1)
    }

    pub fn of(view: &View, paths: Vec<PathBuf>) -> Self {
        let picture = view.picture();
        Self {
            sha256: picture.sha256().into(),
            size: picture.size(),
            crop: view.crop(),
            page: picture.page(),
            is_only_text: view.is_only_text(),
            paths,
        }
    }
}

impl Note {
    /// Version 1 of each store kept a fallback's answer with the main model's failure as a note.
    pub fn tells_of_fallback(stored: &str) -> bool {
        stored.contains(PASSED_OVER)
    }

    /// The stored notes that still hold when the answer is reused.
    pub fn restore(stored: Vec<String>) -> Vec<Self> {
        let lasting = stored.into_iter().filter(|note| {
            !Self::tells_of_fallback(note) && !FIRST_ONLY.iter().any(|it| note.contains(it))
        });
        lasting.map(Self::from_stored).collect()
    }

    /// Those that a report treats specially get their type back.
    fn from_stored(text: String) -> Self {
        let mut numbers = text
            .split(|c: char| !c.is_ascii_digit())
            .flat_map(str::parse);
        let first = numbers.next().unwrap_or(0);
        let second = numbers.next().unwrap_or(0);
        let candidates = [
            Self::OwnText,
            Self::OcrOnly,
            Self::OcrUnread,
            Self::Picture(picture::Note::Shrunk((first, second))),
            Self::Picture(picture::Note::Sliced(first as usize)),
        ];
        let typed = candidates.into_iter().find(|note| note.to_string() == text);
        typed.unwrap_or(Self::Stored(text))
    }
}

impl From<Remark> for Note {
    fn from(remark: Remark) -> Self {
        match remark {
            Remark::Picture(note) => Self::Picture(note),
            remark => Self::Answer(remark),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PassedOver { model, failure } => write!(f, "{model}{PASSED_OVER}{failure}"),
            Self::Picture(note) => note.fmt(f),
            Self::Answer(remark) => remark.fmt(f),
            Self::OwnText => f.write_str(
                "This is the page's own text. To have a part looked at, give its page and crop.",
            ),
            Self::OcrOnly => f.write_str(
                "This is local OCR: text only, no description. For shapes, colours and photos, \
                 choose a vision model with /vision model in Pi, or set VISION_MODEL and \
                 VISION_BASE_URL.",
            ),
            Self::OcrUnread => f.write_str(
                "OCR could not read the text at each [unread: x,y,width,height]. It knows Latin, \
                 Chinese and Japanese script. Ask for that crop, or use a vision model.",
            ),
            Self::OcrStopped { at_y } => write!(
                f,
                "OCR ran out of time, so the text is cut off at y={at_y}."
            ),
            Self::CopyOf(path) => write!(
                f,
                "This is a copy of {}, whose answer was reused.",
                path.display()
            ),
            Self::SmallerCopyRead {
                size: (width, height),
            } => write!(
                f,
                "The original is gone; a {width}x{height} copy of it was read."
            ),
            Self::NotSaved(failure) => write!(f, "Not saved. {failure}"),
            Self::Stored(text) => f.write_str(text),
        }
    }
}
