//! Proves that each model really sees. A gateway that drops images still answers politely, but not
//! with our digits.

use std::{fmt, sync::Arc};

use futures_util::future::join_all;

use super::{
    cache::{NoCache, Reuse},
    chain::Model,
    context::Context,
    input::Input,
    reader::Reader,
    result::Source,
};
use crate::{
    config::{Config, Home, Language, Limits},
    error::{Code, Result},
    picture::{View, digits},
    text::one_line,
    vision::Question,
};

pub struct Check {
    pub name: String,
    pub outcome: Result<String>,
}

impl Check {
    pub fn new(name: &str, outcome: Result<String>) -> Self {
        Self {
            name: name.into(),
            outcome,
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.outcome {
            Ok(detail) => write!(f, "ok    {}: {detail}", self.name),
            Err(failure) => write!(f, "FAIL  {}: {failure}", self.name),
        }
    }
}

pub fn all_passed(checks: &[Check]) -> bool {
    checks.iter().all(|check| check.outcome.is_ok())
}

pub fn to_text(checks: &[Check]) -> String {
    checks
        .iter()
        .map(Check::to_string)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn check_config(config: &Config, home: &Home) -> Check {
    if let Some(failure) = &config.broken {
        return Check::new("config", Err(failure.clone()));
    }
    let file = home.config_file();
    let mut detail = file.display().to_string();
    if !file.exists() {
        detail.push_str(" (absent, so defaults apply)");
    }
    for warning in &config.warnings {
        detail.extend(["\n      ", warning]);
    }
    Check::new("config", Ok(detail))
}

/// One check for each model of the chain.
pub async fn check_models(context: &Arc<Context>) -> Vec<Check> {
    if context.config.broken.is_some() {
        return Vec::new();
    }
    let models = &context.chain().await.models;
    let outcomes = join_all(models.iter().map(|model| read_digits(context, model))).await;
    models
        .iter()
        .zip(outcomes)
        .map(|(model, outcome)| Check::new(model.label(), outcome))
        .collect()
}

async fn read_digits(context: &Arc<Context>, model: &Arc<Model>) -> Result<String> {
    let mut all_digits: Vec<char> = ('1'..='9').collect();
    fastrand::shuffle(&mut all_digits);
    let drawn = String::from_iter(&all_digits[..5]);
    let view = View::new(digits::draw(&drawn), Limits::default().max_edge_px);

    let question = Question::new("What number is written here?", Some(Language::English));
    let reader = Reader::new(
        context,
        question,
        Arc::new(NoCache::default()),
        Reuse::Nothing,
    )
    .await;
    let reader = reader.with_chain(context.chain().await.only(model));
    let task = vec![Input::new(Source::Attachment(1), Ok(view))];
    let answer = reader.read_in_order(vec![task]).await.remove(0).outcome?;

    if answer.text.replace([' ', ','], "").contains(&drawn) {
        return Ok(format!("read the digits {drawn} from a test image"));
    }
    let said = one_line(&answer.text, 120);
    Err(Code::ModelNoImage.with_fix(
        format!("The test image showed {drawn}, but the model said \"{said}\""),
        "The endpoint may drop images: choose another route or model.",
    ))
}
