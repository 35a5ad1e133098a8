//! Runs, and forgetting, against real SQLite and a scripted model.

use std::fs;

use rusqlite::Connection;

use super::{
    Forget, Library,
    batch::{self, Summary},
    search::{Filter, Window},
};
use crate::{
    error::Code,
    testing::{Reply, World, numbered_png},
};

async fn read(world: &World, path: &str, limit: Option<usize>) -> Summary {
    let library = Library::open(&world.caller.home).await.unwrap();
    let paths = vec![world.caller.resolve(path)];
    let request = batch::BatchRequest {
        pages: None,
        takes_documents: false,
        paths,
        question: String::new(),
        force: false,
        follows_up: None,
        limit,
    };
    batch::read(&world.context(), &library, request)
        .await
        .unwrap()
}

fn read_cached_failed(summary: Summary) -> [usize; 3] {
    [
        summary.counts.read,
        summary.counts.cached,
        summary.counts.failed,
    ]
}

fn write_pictures(world: &World, count: u8) {
    for number in 0..count {
        world.write(&format!("in/{number:02}.png"), numbered_png(number));
    }
}

fn is_on_disk(world: &World, text: &str) -> bool {
    let files = fs::read_dir(world.caller.home.state_dir())
        .unwrap()
        .flatten();
    let mut contents = files.filter_map(|file| fs::read(file.path()).ok());
    contents.any(|content| memchr::memmem::find(&content, text.as_bytes()).is_some())
}

#[tokio::test]
async fn refusals_neither_end_a_run_nor_keep_untried_files_waiting() {
    let world = World::new().await;
    write_pictures(&world, 20);
    world
        .model
        .script((0..15).map(|_| Reply::error(400, "Your input was flagged")));
    assert_eq!(
        read_cached_failed(read(&world, "in", Some(15)).await),
        [0, 0, 15]
    );

    read(&world, "in", Some(5)).await;
    let library = Library::open(&world.caller.home).await.unwrap();
    let page = library
        .search(
            Filter::default(),
            Window {
                offset: 0,
                limit: 99,
            },
        )
        .await
        .unwrap();
    let mut names: Vec<String> = page
        .results
        .into_iter()
        .map(|found| found.filename)
        .collect();
    names.sort();
    assert_eq!(names, ["15.png", "16.png", "17.png", "18.png", "19.png"]);
}

#[tokio::test]
async fn damaged_files_do_not_use_up_the_limit() {
    let world = World::new().await;
    write_pictures(&world, 9);
    for number in 0..4 {
        world.write(&format!("in/{number:02}.png"), &numbered_png(number)[..90]);
    }
    assert_eq!(
        read_cached_failed(read(&world, "in", Some(3)).await),
        [3, 0, 4]
    );
    assert_eq!(world.model.requests().len(), 3);
}

#[tokio::test]
async fn two_runs_at_once_pay_once() {
    let world = World::new().await;
    write_pictures(&world, 30);
    let (first, second) = tokio::join!(read(&world, "in", None), read(&world, "in", None));
    assert_eq!((first.counts.remaining, second.counts.remaining), (0, 0));
    assert_eq!(
        (
            first.counts.read + second.counts.read,
            world.model.requests().len()
        ),
        (30, 30)
    );
}

#[tokio::test]
async fn an_interrupted_answer_is_read_again_and_one_cut_at_the_limit_is_not() {
    let world = World::new().await;
    write_pictures(&world, 1);
    let stream = r#"data: {"choices": [{"delta": {"content": "Half"}}]}"#;
    let interrupted = Reply::Http {
        status: 200,
        headers: [].into(),
        body: stream.into(),
    };
    world.model.script([interrupted, Reply::cut_off("Most")]);
    for expected in [[1, 0, 0], [1, 0, 0], [0, 1, 0]] {
        assert_eq!(read_cached_failed(read(&world, "in", None).await), expected);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn no_walk_leaves_the_folder_that_was_named() {
    use std::os::unix::fs::symlink;

    let world = World::new().await;
    let private = world.write("~/private/passport.png", numbered_png(1));
    let inside = world.write("in/real/a.png", numbered_png(2));
    symlink(private.parent().unwrap(), world.caller.resolve("in/folder")).unwrap();
    symlink(&private, world.caller.resolve("in/file.png")).unwrap();
    symlink(&inside, world.caller.resolve("in/alias.png")).unwrap();
    let summary = read(&world, "in", None).await;
    assert_eq!(
        (summary.counts.total, summary.links_not_followed.len()),
        (2, 2)
    );
    assert_eq!(world.model.requests().len(), 1);
}

#[tokio::test]
async fn forgetting_a_path_reaches_every_picture_that_it_has_held() {
    let world = World::new().await;
    for (name, number) in [("other/shot.png", 0), ("shot.png", 1), ("shot.png", 2)] {
        world.write(name, numbered_png(number));
        read(&world, name, None).await;
    }
    let path = world.write("shot.png", numbered_png(3));
    let library = Library::open(&world.caller.home).await.unwrap();
    assert_eq!(
        library.forget(Forget::File { path, sha256: None }).await,
        Ok(2)
    );
    let kept = ["ANSWER-1", "ANSWER-2", "ANSWER-3"].map(|text| is_on_disk(&world, text));
    assert_eq!(kept, [true, false, false]);
}

#[tokio::test]
async fn forgetting_fails_while_a_reader_keeps_the_text_on_disk_and_succeeds_afterwards() {
    let world = World::new().await;
    write_pictures(&world, 1);
    read(&world, "in", None).await;
    let other = Connection::open(world.caller.home.state("library.db")).unwrap();
    other
        .execute_batch("BEGIN; SELECT count(*) FROM results")
        .unwrap();

    let library = Library::open(&world.caller.home).await.unwrap();
    assert_eq!(
        library.forget(Forget::Answer(1)).await.unwrap_err().code,
        Code::Storage
    );
    other.execute_batch("COMMIT").unwrap();
    let listed = other.query_row("SELECT count(*) FROM results", [], |row| row.get(0));
    assert_eq!(listed, Ok(1), "its index must hold for the second try");
    assert_eq!(library.forget(Forget::Answer(1)).await, Ok(1));
    assert!(!is_on_disk(&world, "ANSWER-1"));
}

#[cfg(unix)]
#[tokio::test]
async fn forgetting_a_path_reaches_what_was_read_through_a_link() {
    let world = World::new().await;
    world.write("real/shot.png", numbered_png(1));
    std::os::unix::fs::symlink("real", world.caller.resolve("link")).unwrap();
    read(&world, "link/shot.png", None).await;
    let path = world.write("real/shot.png", numbered_png(2));
    let library = Library::open(&world.caller.home).await.unwrap();
    assert_eq!(
        library.forget(Forget::File { path, sha256: None }).await,
        Ok(1)
    );
}
