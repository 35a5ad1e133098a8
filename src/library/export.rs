//! Streams answers to a JSON or CSV file, one row for each answer and path.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    Error, Library,
    search::{Filter, Found, Search},
    store::file_name,
};
use crate::error::{Code, Failure, Result};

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

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
}

pub struct Request {
    pub filter: Filter,
    pub limit: u64,
    pub offset: u64,
    pub format: Format,
    pub file: PathBuf,
    pub overwrite: bool,
}

pub struct Exported {
    pub answers: u64,
    pub rows: u64,
    pub matching: u64,
    pub is_partial_match: bool,
}

impl Library {
    /// The file appears whole or not at all.
    pub async fn export(&self, request: Request) -> Result<Exported> {
        self.run(move |connection| {
            let Request {
                filter,
                limit,
                offset,
                format,
                file,
                overwrite,
            } = request;
            let taken = || {
                Code::BadArgument.with_fix(
                    format!("{} already exists", file.display()),
                    "Choose another name, or ask to overwrite it.",
                )
            };
            let unwritable = |error: io::Error| {
                if error.kind() == io::ErrorKind::AlreadyExists {
                    taken()
                } else {
                    Failure::storage(&file, error)
                }
            };
            if !overwrite && file.exists() {
                return Err(taken().into());
            }
            let folder = file.parent().unwrap_or(Path::new("."));
            std::fs::create_dir_all(folder).map_err(unwritable)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;

            let search = Search::plan(connection, &filter)?;
            let mut exported = Exported {
                answers: 0,
                rows: 0,
                matching: search.total,
                is_partial_match: search.is_partial_match,
            };
            let mut sink = Sink::open(format, BufWriter::new(&mut draft)).map_err(unwritable)?;
            search.for_each(connection, limit, offset, |found| {
                exported.answers += 1;
                let paths = found
                    .paths
                    .iter()
                    .map(|path| Some(path.as_str()))
                    .chain(found.paths.is_empty().then_some(None));
                for path in paths {
                    sink.write(&found, path, exported.rows == 0)
                        .map_err(unwritable)?;
                    exported.rows += 1;
                }
                Ok(())
            })?;
            sink.close().map_err(unwritable)?;
            let placed = if overwrite {
                draft.persist(&file)
            } else {
                draft.persist_noclobber(&file)
            };
            placed.map_err(|refused| unwritable(refused.error))?;
            Ok::<_, Error>(exported)
        })
        .await
    }
}

enum Sink<W: Write> {
    Json(W),
    Csv(Box<csv::Writer<W>>),
}

impl<W: Write> Sink<W> {
    fn open(format: Format, mut out: W) -> io::Result<Self> {
        if format == Format::Json {
            return out.write_all(b"[").map(|()| Self::Json(out));
        }
        // Without the mark, Excel reads UTF-8 as the local code page.
        out.write_all("\u{feff}".as_bytes())?;
        let mut csv = csv::WriterBuilder::new()
            .terminator(csv::Terminator::CRLF)
            .from_writer(out);
        csv.write_record(COLUMNS)?;
        Ok(Self::Csv(Box::new(csv)))
    }

    fn write(&mut self, found: &Found, path: Option<&str>, is_first: bool) -> io::Result<()> {
        let Found {
            result_id,
            sha256,
            question,
            summary,
            tags,
            model,
            time,
            notes,
            text,
            ..
        } = found;
        let filename =
            &path.map_or_else(|| found.filename.clone(), |path| file_name(Path::new(path)));
        match self {
            Self::Json(out) => {
                out.write_all(if is_first { b"\n" } else { b",\n" })?;
                let row = serde_json::json!({
                    "result_id": result_id, "filename": filename, "path": path, "sha256": sha256, "question": question,
                    "summary": summary, "tags": tags, "model": model, "time": time, "notes": notes, "text": text,
                });
                Ok(serde_json::to_writer(out, &row)?)
            }
            Self::Csv(csv) => {
                let (path, tags, notes) =
                    (path.unwrap_or_default(), &tags.join(", "), &notes.join(" "));
                let cells: [&str; COLUMNS.len()] = [
                    result_id, filename, path, sha256, question, summary, tags, model, time, notes,
                    text,
                ];
                Ok(csv.write_record(cells.map(inert))?)
            }
        }
    }

    fn close(self) -> io::Result<()> {
        match self {
            Self::Json(mut out) => out.write_all(b"\n]\n").and_then(|()| out.flush()),
            Self::Csv(mut csv) => csv.flush(),
        }
    }
}

/// An apostrophe makes a spreadsheet take the cell as text.
fn inert(cell: &str) -> String {
    let cell = crate::text::printable(cell);
    let could_compute = cell.starts_with('\t')
        || cell
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if could_compute {
        format!("'{cell}")
    } else {
        cell
    }
}
