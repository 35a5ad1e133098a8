//! Printing. Nothing that is printed has a character that a terminal would act on.

use std::{
    io::{self, IsTerminal, Write},
    sync::LazyLock,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::{
    error::{Code, Failure},
    events::Progress,
    text::{printable, to_json},
};

/// Draws on standard error, and only if that is a terminal.
static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::no_length);

#[derive(Clone, Copy)]
pub struct Terminal {
    pub json: bool,
}

#[derive(Serialize)]
struct ErrorJson {
    error: ErrorFields,
}

#[derive(Serialize)]
struct ErrorFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
    message: String,
}

impl Terminal {
    pub fn print(self, text: &str, json: &impl Serialize) {
        self.line(&if self.json {
            to_json(json)
        } else {
            printable(text)
        });
    }

    /// A pipe may lead to an agent, which needs text from pictures marked as such.
    pub fn is_read_by_person(self) -> bool {
        io::stdout().is_terminal()
    }

    /// A reader that has left, such as `head`, is no error.
    pub fn line(self, text: &str) {
        BAR.finish_and_clear();
        let _ = writeln!(io::stdout(), "{text}");
    }

    pub fn warn(self, warnings: &[String]) {
        for warning in warnings {
            let _ = BAR.suspend(|| writeln!(io::stderr(), "{}", printable(warning)));
        }
    }

    pub fn error(self, error: &anyhow::Error) {
        BAR.finish_and_clear();
        let message = format!("{error:#}");
        self.warn(std::slice::from_ref(&message));
        if self.json {
            let error = match error.downcast_ref::<Failure>() {
                Some(failure) => ErrorFields {
                    code: Some(failure.code),
                    message: failure.message.clone(),
                },
                None => ErrorFields {
                    code: None,
                    message,
                },
            };
            self.line(&to_json(&ErrorJson { error }));
        }
    }
}

/// Standard output for data: exact in a pipe, and printable on a terminal.
pub struct DataOutput;

impl Write for DataOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut out = io::stdout();
        // A character may be split between two writes, so the rest waits for the next.
        let whole = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let written = if out.is_terminal() && !whole.is_empty() {
            out.write_all(printable(whole).as_bytes())
                .map(|()| whole.len())
        } else {
            out.write(bytes)
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(bytes.len()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        // Every row ends its line, which flushes it.
        Ok(())
    }
}

pub fn draw_progress(progress: Progress) {
    if BAR.is_hidden() || BAR.is_finished() {
        return;
    }
    if BAR.length() != Some(progress.total) {
        let template = if progress.total > 1 {
            "{msg} {wide_bar} {eta} left"
        } else {
            "{spinner} {msg}"
        };
        BAR.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        BAR.set_length(progress.total);
        BAR.reset();
        BAR.enable_steady_tick(Duration::from_millis(120));
    }
    BAR.set_position(progress.done);
    BAR.set_message(progress.to_string());
}
