//! One image at its place in a conversation, and how its report is made.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout_at};

use super::{
    earlier::{self, Earlier},
    image::Image,
    keys::Key,
};
use crate::{
    error::{Code, run_blocking},
    library::StoredReport,
    picture::View,
    reading::{Content, Context, Input, Reader, Reading, Reuse, Source, pasted, report::Report},
    vision::Question,
};

/// Clients hang up after five silent minutes, and the main model needs its share of them.
pub(super) const TIME_FOR_READING: Duration = Duration::from_secs(200);

/// An image, and the report that it has so far.
pub(super) struct Place<'a> {
    pub image: &'a Image,
    /// The one before it in its message, which it may be a version of.
    pub previous: Option<&'a Image>,
    pub key: Key,
    pub stored: Option<StoredReport>,
}

impl Place<'_> {
    pub fn keys_to_try(&self) -> Vec<String> {
        vec![self.key.occurrence.clone(), self.key.place.clone()]
    }

    /// What was not final gets another try, until a model has built on it.
    pub fn accepts(&self, stored: &StoredReport) -> bool {
        stored.is_final() || !self.image.is_newest
    }

    /// A summary may have taken the place of the words that an older tool's image was read with.
    pub fn may_have_lost_its_words(&self) -> bool {
        let image = self.image;
        !image.is_newest && image.words.is_empty() && matches!(image.source, Source::Tool { .. })
    }

    /// Its `key` is left empty, since that depends on the outcome.
    pub async fn read(
        &self,
        context: &Arc<Context>,
        earlier: Earlier,
        has_tools: bool,
        deadline: Instant,
    ) -> StoredReport {
        let question = question_in(self.image.words.clone(), context).await;
        let language = question.language;
        let reader = Reader::new(context, question, Arc::new(earlier), Reuse::Whole).await;
        let input = self.image.to_input(context).await;
        let path = input.paths.first().cloned();
        let mut versions = Vec::new();
        if let Some(previous) = self.previous {
            versions = vec![view_of(&previous.to_input(context).await), view_of(&input)];
        }
        let readings = read_until(deadline, reader, input, versions).await;
        let subject = readings[0].subjects.first();

        StoredReport {
            key: String::new(),
            asked: self.key.asked.clone(),
            seen: self.key.seen.clone(),
            sent_sha256: self.key.sha256.clone(),
            sha256: subject.map_or(&self.key.sha256, |it| &it.sha256).clone(),
            size: subject.map(|subject| subject.size),
            path,
            answer: readings.iter().map(earlier::to_stored).collect(),
            report: Report::of(&readings, language, has_tools),
        }
    }
}

fn view_of(input: &Input) -> Option<View> {
    match &input.content {
        Content::Opened(view) => Some(view.clone()),
        _ => None,
    }
}

/// What the user pasted may hold a password, and is for the main model alone.
async fn question_in(words: Arc<str>, context: &Context) -> Question {
    let language = context.config.language;
    let asking = run_blocking(move || {
        let mut pastes: Vec<_> = pasted::find(&words).into_iter().map(|it| it.span).collect();
        Ok(Question::new(
            &pasted::without(&words, &mut pastes),
            language,
        ))
    });
    asking.await.unwrap_or_else(|_| Question::new("", language))
}

async fn read_until(
    deadline: Instant,
    reader: Reader,
    input: Input,
    versions: Vec<Option<View>>,
) -> Vec<Reading> {
    let reading = reader
        .clone()
        .read_message(vec![vec![input.clone()]], versions);
    if Instant::now() < deadline
        && let Ok(readings) = timeout_at(deadline, reading).await
    {
        return readings;
    }
    let cause = format!(
        "No complete answer within {} ms",
        TIME_FOR_READING.as_millis()
    );
    let late = Input {
        content: Content::Refused(Code::Timeout.with_fix(cause, "Ask again to have it read.")),
        known_as: input.subject(),
        ..input
    };
    reader.read_in_order(vec![vec![late]]).await
}
