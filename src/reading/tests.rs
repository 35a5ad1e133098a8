//! The scheduler and the walk, against a scripted model over HTTP.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{
    error::{Code, Result},
    testing::{Reply, World, numbered_picture, numbered_png},
    vision::Question,
};

/// The least that meets the contract.
#[derive(Default)]
struct Memory(Mutex<HashMap<String, Answer>>);

#[async_trait]
impl Cache for Memory {
    async fn find(&self, query: &Query) -> Option<Answer> {
        assert_ne!(
            query.subjects[0].sha256,
            numbered_picture(13).sha256(),
            "a bug"
        );
        self.0.lock().get(&query.key.digest()).cloned()
    }

    async fn keep(&self, query: &Query, record: Record) -> Result<()> {
        self.0.lock().insert(query.key.digest(), record.answer);
        Ok(())
    }
}

async fn reader(context: &Arc<Context>) -> Reader {
    Reader::new(
        context,
        Question::new("Why?", None),
        Arc::new(Memory::default()),
        Reuse::Whole,
    )
    .await
}

fn files(world: &World, numbers: &[u8]) -> Vec<Task> {
    let file = |number| {
        Input::file(
            "shot".into(),
            world.write(&format!("{number}.png"), numbered_png(number)),
        )
    };
    numbers.iter().map(|&number| vec![file(number)]).collect()
}

fn codes(readings: &[Reading]) -> Vec<Option<Code>> {
    readings
        .iter()
        .map(|it| it.outcome.as_ref().err().map(|failure| failure.code))
        .collect()
}

#[tokio::test]
async fn a_fallbacks_answer_is_its_own_and_the_main_model_is_asked_again() {
    let mut world = World::new().await;
    world.add_fallback();
    let reader = reader(&world.context()).await;
    world.model.script([
        Reply::error(401, "No"),
        Reply::Text("Spare".into()),
        Reply::error(401, "No"),
    ]);

    let mut seen = Vec::new();
    for _ in 0..4 {
        let reading = reader
            .clone()
            .read_in_order(files(&world, &[1]))
            .await
            .remove(0);
        let remarks = reading.remarks().len();
        seen.push((
            reading.outcome.unwrap().text,
            reading.provenance,
            remarks,
            reading.usage.calls,
        ));
    }
    let expected = [
        ("Spare".into(), Provenance::Fresh, 1, 2),
        ("Spare".into(), Provenance::Cached, 1, 1),
        ("ANSWER-4".into(), Provenance::Fresh, 0, 1),
        ("ANSWER-4".into(), Provenance::Cached, 0, 0),
    ];
    assert_eq!(seen, expected);
}

#[tokio::test]
async fn a_damaged_picture_or_a_panic_spoils_one_reading_and_is_named() {
    let mut world = World::new().await;
    world.add_fallback();
    let mut tasks = files(&world, &[1, 13, 2, 3]);
    world.write("2.png", &numbered_png(2)[..70]);
    tasks[3][0].content = Content::File {
        expected_sha256: Some("another".into()),
    };
    let readings = reader(&world.context()).await.read_in_order(tasks).await;
    let expected = [
        None,
        Some(Code::Internal),
        Some(Code::InvalidImage),
        Some(Code::InvalidImage),
    ];
    assert_eq!(
        (codes(&readings), world.model.requests().len()),
        (expected.into(), 1)
    );
}

#[tokio::test]
async fn equal_calls_of_two_readers_are_made_and_counted_once() {
    let mut world = World::new().await;
    world.settings["maxRetries"] = 1.into();
    // The pause before the retry keeps the call under way while the second reader arrives.
    world.model.script([Reply::error(503, "Busy")]);
    let context = world.context();
    let view = context.view(numbered_picture(1));
    let task = vec![vec![Input::new(Source::Clipboard, Ok(view))]];
    let readers = [reader(&context).await, reader(&context).await];
    let [first, second] = readers.map(|reader| reader.read_in_order(task.clone()));
    let (first, second) = tokio::join!(first, second);
    let texts = [&first, &second].map(|it| it[0].outcome.as_ref().unwrap().text.as_str());
    assert_eq!(
        (texts, first[0].usage.calls + second[0].usage.calls),
        (["ANSWER-2"; 2], 2)
    );
}

#[tokio::test]
async fn after_a_cancellation_nothing_is_sent_and_every_picture_is_accounted_for() {
    let world = World::new().await;
    let cancel = CancellationToken::new();
    cancel.cancel();
    let mut tasks = files(&world, &[1, 2]);
    tasks[1][0].content = Content::Refused(Code::Skipped.because("Too many"));
    let readings = reader(&world.context())
        .await
        .cancelled_by(cancel)
        .read_in_order(tasks)
        .await;
    assert_eq!(codes(&readings), [Some(Code::Aborted), Some(Code::Skipped)]);
    assert!(world.model.requests().is_empty());
}
