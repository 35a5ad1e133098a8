//! What providers really send, replayed from `replays.json` against the client over HTTP.

use regex::Regex;
use serde::Deserialize;

use super::{Client, Question, RemoteModel, Usage};
use crate::{
    config::Access,
    net::Network,
    picture::View,
    testing::{Reply, World, numbered_picture},
};

#[derive(Deserialize)]
struct Replay {
    name: String,
    /// Each must be asked for, and no more.
    replies: Vec<Reply>,
    /// A pattern for the text and its note, or for the error's code and message.
    outcome: String,
}

async fn ask(world: &World) -> String {
    let config = world.config();
    let Ok(Access::Direct(connection)) = config.models[0].access.clone() else {
        panic!("the world's model is direct")
    };
    let network = Network::default();
    let model = RemoteModel::direct(&config.models[0], &connection, &config, &network).unwrap();
    let views = [View::new(numbered_picture(1), 2000)];
    let client = Client::new(&world.caller.home);
    let question = Question::new("", None);
    match client
        .ask(&model, &question, &views, &mut Usage::default())
        .await
    {
        Ok(response) => {
            let remarks: String = response.remarks.iter().map(|it| format!(" {it}")).collect();
            response.text + &remarks
        }
        Err(failure) => format!("{} {}", failure.code, failure.message),
    }
}

#[tokio::test]
async fn every_known_reply_and_error() {
    let replays: Vec<Replay> = serde_json::from_str(include_str!("replays.json")).unwrap();
    assert!(replays.len() >= 80);
    for Replay {
        name,
        replies,
        outcome: expected,
    } in replays
    {
        let world = World::new().await;
        let calls = replies.len();
        world.model.script(replies);
        let outcome = ask(&world).await;
        assert!(
            Regex::new(&expected).unwrap().is_match(&outcome),
            "{name}: {outcome}"
        );
        assert!(!outcome.contains("THINKING"), "{name}: {outcome}");
        assert_eq!(world.model.requests().len(), calls, "{name}");
    }
}
