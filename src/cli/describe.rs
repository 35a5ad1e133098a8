//! `pi-vision describe`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{arguments::Describe, terminal::Output};
use crate::{
    handoff::report::{self, Section},
    picture::Picture,
    tools::{
        Toolbox,
        analyze::{self, Input, Request},
    },
};

pub async fn run(toolbox: &Toolbox, arguments: Describe, output: Output) -> Result<bool> {
    let Describe {
        images,
        question,
        crop,
        compare,
        force,
    } = arguments;
    let input = |name: String| match name.as_str() {
        "-" => Input::Given {
            name,
            picture: Picture::read(std::io::stdin().lock(), 0, &toolbox.context.config.limits),
        },
        _ => Input::Named(name),
    };
    let inputs = images.into_iter().map(input).collect();
    let (sections, language) = analyze::run(
        toolbox,
        Request {
            inputs,
            question,
            crop,
            compare,
            force,
        },
    )
    .await?;
    output.print(
        &report::render(&sections, language),
        json!({"results": sections.iter().map(to_json).collect::<Value>()}),
    );
    Ok(sections.iter().all(|section| section.outcome.is_ok()))
}

fn to_json(section: &Section) -> Value {
    let (picture, answer) = (section.pictures.first(), section.outcome.as_ref().ok());
    json!({
        "source": section.name(),
        "sha256": picture.map(|picture| &picture.sha256),
        "size": picture.map(|picture| picture.size),
        "model": answer.map(|answer| &answer.model),
        "cached": section.is_cached,
        "text": answer.map(|answer| &answer.text),
        "notes": answer.map_or_else(Vec::new, |answer| answer.remarks().collect()),
        "error": section.outcome.as_ref().err(),
    })
}
