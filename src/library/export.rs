//! Streams answers as JSON or CSV, one row for each answer and path.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Write},
    path::{Path, PathBuf},
};

use rusqlite::Connection;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Error, Id, Library,
    search::{Filter, Found, Plan, StoredSubject, Window},
};
use crate::{
    error::{Code, Failure, Result},
    files::Draft,
    paths::PathText,
    text::{self, printable},
};

const COLUMNS: [&str; 11] = [
    "result_id",
    "filename",
    "path",
    "sha256",
    "question",
    "summary",
    "tags",
    "model",
    "time",
    "notes",
    "text",
];
/// Without it, Excel reads UTF-8 as the local code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
}

pub struct ExportRequest {
    pub filter: Filter,
    pub window: Window,
    pub format: Format,
}

#[derive(Serialize)]
pub struct Exported {
    #[serde(rename = "exported")]
    pub answers: u64,
    pub rows: u64,
    #[serde(rename = "total")]
    pub matching: u64,
    #[serde(rename = "partial_match")]
    pub is_partial_match: bool,
}

impl Library {
    /// The file appears whole or not at all.
    pub async fn export_to_file(
        &self,
        request: ExportRequest,
        file: PathBuf,
        replace: bool,
    ) -> Result<Exported> {
        self.run(
            move |connection| match write_file(connection, &request, &file, replace) {
                Err(Error::Io(error))
                    if error.kind() == io::ErrorKind::AlreadyExists && file.exists() =>
                {
                    Err(already_exists(&file).into())
                }
                Err(Error::Io(error)) => Err(Failure::storage(&file, error).into()),
                outcome => outcome,
            },
        )
        .await
    }

    pub async fn export_to(
        &self,
        request: ExportRequest,
        out: impl Write + Send + 'static,
    ) -> Result<Exported> {
        self.run(move |connection| write(connection, &request, out))
            .await
    }
}

pub fn already_exists(file: &Path) -> Failure {
    Code::BadArgument.with_fix(
        format!("{} already exists", file.display()),
        "Choose another name, or ask to overwrite it.",
    )
}

/// Whether a file starts as every export of ours does.
pub fn is_export(file: &Path) -> bool {
    let header = format!("{BYTE_ORDER_MARK}{}\r\n", COLUMNS.join(","));
    let mut start = Vec::new();
    let read = File::open(file).and_then(|it| it.take(header.len() as u64).read_to_end(&mut start));
    read.is_ok()
        && (start == header.as_bytes()
            || start == b"[\n]\n"
            || start.starts_with(b"[\n{\"result_id\":\"res_"))
}

fn write_file(
    connection: &Connection,
    request: &ExportRequest,
    file: &Path,
    replace: bool,
) -> Result<Exported, Error> {
    std::fs::create_dir_all(file.parent().unwrap_or(file))?;
    let mut draft = Draft::of(file.to_owned())?;
    let exported = write(connection, request, draft.file())?;
    if replace {
        draft.replace()?
    } else {
        draft.create()?
    }
    Ok(exported)
}

fn write(
    connection: &Connection,
    request: &ExportRequest,
    out: impl Write,
) -> Result<Exported, Error> {
    let plan = Plan::new(connection, &request.filter)?;
    let mut exported = Exported {
        answers: 0,
        rows: 0,
        matching: plan.total,
        is_partial_match: plan.is_partial_match,
    };
    let mut sink = Sink::open(request.format, BufWriter::new(out))?;
    plan.for_each(connection, request.window, |found| {
        exported.answers += 1;
        let no_path = found.paths.is_empty().then_some(None);
        for path in found.paths.iter().map(Some).chain(no_path) {
            sink.write(&ExportRow::of(&found, path), exported.rows == 0)?;
            exported.rows += 1;
        }
        Ok(())
    })?;
    sink.close()?;
    Ok(exported)
}

#[derive(Serialize)]
struct ExportRow<'a> {
    result_id: Id,
    filename: String,
    path: Option<&'a PathText>,
    sha256: &'a str,
    subjects: Option<&'a [StoredSubject]>,
    question: &'a str,
    summary: &'a str,
    tags: &'a [String],
    model: &'a str,
    time: &'a str,
    notes: &'a [String],
    text: &'a str,
    #[serde(skip)]
    extent: Option<String>,
}

impl<'a> ExportRow<'a> {
    fn of(found: &'a Found, path: Option<&'a PathText>) -> Self {
        Self {
            result_id: found.result_id,
            filename: path.map_or_else(|| found.filename.clone(), PathText::file_name),
            path,
            sha256: &found.sha256,
            subjects: found.subjects.as_deref(),
            question: &found.question,
            summary: &found.summary,
            tags: &found.tags,
            model: &found.model,
            time: &found.time,
            notes: &found.notes,
            text: &found.text,
            extent: found.extent(),
        }
    }

    fn cells(&self) -> [String; COLUMNS.len()] {
        let extent = self
            .extent
            .as_ref()
            .map(|extent| format!("About: {extent}."));
        let notes: Vec<&str> = extent
            .iter()
            .chain(self.notes)
            .map(String::as_str)
            .collect();
        [
            self.result_id.to_string(),
            inert(&self.filename),
            // Absolute, so no formula; and whole, or it would not open.
            self.path.map(PathText::to_string).unwrap_or_default(),
            self.sha256.into(),
            inert(self.question),
            inert(self.summary),
            inert(&self.tags.join(", ")),
            inert(self.model),
            self.time.into(),
            inert(&notes.join(" ")),
            inert(self.text),
        ]
    }
}

/// An apostrophe makes a spreadsheet take the cell as text.
fn inert(cell: &str) -> String {
    const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let cell = printable(cell);
    let could_compute = cell.starts_with('\t') || cell.trim_start().starts_with(FORMULA_STARTS);
    if could_compute {
        format!("'{cell}")
    } else {
        cell
    }
}

enum Sink<W: Write> {
    Json(W),
    Csv(Box<csv::Writer<W>>),
}

impl<W: Write> Sink<W> {
    fn open(format: Format, mut out: W) -> io::Result<Self> {
        if format == Format::Json {
            out.write_all(b"[")?;
            return Ok(Self::Json(out));
        }
        out.write_all(BYTE_ORDER_MARK.as_bytes())?;
        let mut csv = csv::WriterBuilder::new()
            .terminator(csv::Terminator::CRLF)
            .from_writer(out);
        csv.write_record(COLUMNS)?;
        Ok(Self::Csv(csv.into()))
    }

    fn write(&mut self, row: &ExportRow, is_first: bool) -> io::Result<()> {
        match self {
            Self::Json(out) => {
                let separator = if is_first { "\n" } else { ",\n" };
                write!(out, "{separator}{}", text::to_json(row))
            }
            Self::Csv(csv) => Ok(csv.write_record(row.cells())?),
        }
    }

    fn close(self) -> io::Result<()> {
        match self {
            Self::Json(mut out) => {
                out.write_all(b"\n]\n")?;
                out.flush()
            }
            Self::Csv(mut csv) => csv.flush(),
        }
    }
}
