//! Writing answers, and fetching them by key or by id.

use rusqlite::{Connection, OptionalExtension, Row, named_params, params};
use serde::de::DeserializeOwned;

use super::{Error, search::terms, v1};
use crate::{
    error::Code,
    paths,
    picture::copy::Signature,
    reading::{Answer, Completeness, Note, Query, Record, Subject},
    text,
    vision::Summary,
};

/// In `cut_off_at`, for an answer that is worth asking for again under any token limit.
const INTERRUPTED: u32 = 0;

pub(super) struct Stored {
    pub id: i64,
    pub sha256: String,
    pub question: String,
    pub answer: Answer,
}

impl Stored {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let completeness = match row.get("cut_off_at")? {
            None => Completeness::Whole,
            Some(INTERRUPTED) => Completeness::Interrupted,
            Some(max_tokens) => Completeness::CutOff { max_tokens },
        };
        let answer = Answer {
            text: row.get("text")?,
            model: row.get("model")?,
            summary: Summary {
                line: row.get("summary")?,
                tags: list(row, "tags")?,
            },
            notes: Note::restore(list(row, "notes")?),
            completeness,
            transcripts: list(row, "transcripts")?,
        };
        Ok(Self {
            id: row.get("id")?,
            sha256: row.get("sha256")?,
            question: row.get("question")?,
            answer,
        })
    }
}

pub(super) fn list<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<Vec<T>> {
    let json: String = row.get(column)?;
    Ok(serde_json::from_str(&json).unwrap_or_default())
}

pub(super) fn by_id(connection: &Connection, id: i64) -> Result<Option<Stored>, Error> {
    let mut statement = connection.prepare_cached("SELECT * FROM results WHERE id = ?")?;
    Ok(statement.query_row([id], Stored::from_row).optional()?)
}

/// Of the answer's first picture.
pub(super) fn page_of(connection: &Connection, id: i64) -> Result<Option<u32>, Error> {
    let sql = "SELECT page FROM subjects WHERE result = ? AND position = 0";
    Ok(connection
        .query_row(sql, [id], |row| row.get(0))
        .optional()?
        .flatten())
}

pub(super) fn find(connection: &Connection, query: &Query) -> Result<Option<Stored>, Error> {
    if let Some(stored) = by_variant(connection, query, &query.key.variant)? {
        return Ok(Some(stored));
    }
    for variant in v1::variants(query) {
        if let Some(stored) = by_variant(connection, query, &variant)? {
            let rekey = "UPDATE results SET variant = ? WHERE id = ?";
            connection.execute(rekey, params![query.key.variant, stored.id])?;
            save_subjects(connection, stored.id, &query.subjects)?;
            return Ok(Some(stored));
        }
    }
    Ok(None)
}

fn by_variant(
    connection: &Connection,
    query: &Query,
    variant: &str,
) -> Result<Option<Stored>, Error> {
    let mut statement =
        connection.prepare_cached("SELECT * FROM results WHERE sha256 = ? AND variant = ?")?;
    Ok(statement
        .query_row([&query.key.sha256, variant], Stored::from_row)
        .optional()?)
}

/// Returns the answer's id. An earlier answer to the same query is replaced, and its id kept.
pub(super) fn save(connection: &Connection, query: &Query, record: &Record) -> Result<i64, Error> {
    const UPSERT: &str = "
        INSERT INTO results (sha256, variant, filename, question, model, summary, tags, notes,
                             cut_off_at, time, signature, copy_of, stood_in, text, transcripts)
        VALUES (:sha256, :variant, :filename, :question, :model, :summary, :tags, :notes,
                :cut_off_at, :time, :signature, :copy_of, :stood_in, :text, :transcripts)
        ON CONFLICT DO UPDATE SET
            (summary, tags, notes, cut_off_at, time, signature, copy_of, stood_in, text) =
            (:summary, :tags, :notes, :cut_off_at, :time, :signature, :copy_of, :stood_in, :text),
            transcripts = :transcripts
        RETURNING id";

    let answer = &record.answer;
    let cut_off_at = match answer.completeness {
        Completeness::Whole => None,
        Completeness::CutOff { max_tokens } => Some(max_tokens),
        Completeness::Interrupted => Some(INTERRUPTED),
    };
    let earlier = find(connection, query)?;
    if cut_off_at.is_some()
        && earlier.is_some_and(|it| it.answer.completeness == Completeness::Whole)
    {
        let cause = "The new answer was cut off, so the old one stays";
        return Err(Code::EmptyResponse
            .with_fix(cause, "Raise maxTokens.")
            .blaming_the_picture()
            .into());
    }

    let filename = filename_of(&query.subjects[0]);
    let summary = answer.summary.line_or_start_of(&answer.text);
    let notes: Vec<String> = answer.notes.iter().map(Note::to_string).collect();
    let values = named_params! {
        ":sha256": query.key.sha256,
        ":variant": query.key.variant,
        ":filename": filename,
        ":question": query.question.text,
        ":model": answer.model,
        ":summary": summary,
        ":tags": text::to_json(&answer.summary.tags),
        ":notes": text::to_json(&notes),
        ":cut_off_at": cut_off_at,
        ":time": text::now(),
        ":signature": record.signature.as_ref().map(Signature::to_bytes),
        ":copy_of": record.copy_of,
        ":stood_in": query.stands_in(),
        ":text": answer.text,
        ":transcripts": text::to_json(&answer.transcripts),
    };
    let id = connection
        .prepare_cached(UPSERT)?
        .query_row(values, |row| row.get(0))?;
    save_subjects(connection, id, &query.subjects)?;
    // Copies had the answer that is now replaced.
    connection
        .prepare_cached("DELETE FROM results WHERE copy_of = ?")?
        .execute([id])?;

    // Not the question: "invoice or photo?" would make every picture an invoice.
    let gist = format!("{summary} {} {filename}", answer.summary.tags.join(" "));
    let mut index = connection
        .prepare_cached("INSERT OR REPLACE INTO search (rowid, gist, body) VALUES (?, ?, ?)")?;
    index.execute(params![
        id,
        terms::for_index(&gist),
        terms::for_index(&answer.text)
    ])?;
    Ok(id)
}

fn save_subjects(connection: &Connection, id: i64, subjects: &[Subject]) -> Result<(), Error> {
    let mut insert = connection
        .prepare_cached("INSERT OR REPLACE INTO subjects VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for (position, subject) in (0..).zip(subjects) {
        let crop = subject.crop.map(|crop| crop.to_string());
        let millis = subject.page.and_then(|page| page.millis);
        insert.execute(params![
            id,
            position,
            subject.sha256,
            filename_of(subject),
            crop,
            subject.page_number(),
            millis.map(u64::cast_signed)
        ])?;
    }
    Ok(())
}

fn filename_of(subject: &Subject) -> String {
    subject
        .paths
        .first()
        .map(|path| paths::file_name(path))
        .unwrap_or_default()
}

/// An answer that may vouch for copies of its picture.
pub(super) struct Signed {
    pub id: i64,
    pub signature: Signature,
}

/// Of all the pictures that were asked the same as in `query`.
pub(super) fn signatures(connection: &Connection, query: &Query) -> Result<Vec<Signed>, Error> {
    let mut statement = connection.prepare_cached(
        "SELECT id, signature FROM results
         WHERE variant = ? AND signature IS NOT NULL AND cut_off_at IS NULL",
    )?;
    let mut signed = Vec::new();
    for variant in v1::variants(query).iter().chain([&query.key.variant]) {
        let mut rows = statement.query([variant])?;
        while let Some(row) = rows.next()? {
            if let Some(signature) = Signature::from_bytes(&row.get::<_, Vec<u8>>("signature")?) {
                signed.push(Signed {
                    id: row.get("id")?,
                    signature,
                });
            }
        }
    }
    Ok(signed)
}
