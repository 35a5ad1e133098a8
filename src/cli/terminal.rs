//! Printing. Whatever is printed has first lost its control characters.

use std::{
    io::{self, Write},
    sync::LazyLock,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use crate::{
    error::Failure,
    host::{Event, Events, attend},
    text::printable,
};

/// Draws on standard error, and only if that is a terminal.
static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::no_length);

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn print(self, text: &str, json: Value) {
        self.line(&if self.json {
            json.to_string()
        } else {
            printable(text)
        });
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
        self.warn(&[format!("{error:#}")]);
        if self.json {
            let described = error
                .downcast_ref::<Failure>()
                .map_or_else(|| json!({"message": format!("{error:#}")}), |it| json!(it));
            self.line(&json!({"error": described}).to_string());
        }
    }
}

pub async fn with_progress_bar<T>(work: impl Future<Output = T>, mut events: Events) -> T {
    let draw = |event| {
        let Event::Progress(progress) = event else {
            return;
        };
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
    };
    attend(work, &mut events, draw).await
}
