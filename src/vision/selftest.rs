//! Proves that each model really sees: a gateway that drops images still answers politely, but not with our digits.

use std::{fmt, sync::Arc};

use super::{Chain, Context, Engine, Job, Purpose, Question, Usage};
use crate::{
    config::{Config, Home, Language, Limits},
    error::{Code, Result},
    picture::{View, digits},
    text::one_line,
};

pub struct Check {
    pub name: String,
    pub outcome: Result<String>,
}

impl Check {
    pub fn passed(name: &str, detail: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            outcome: Ok(detail.into()),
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

pub fn check_config(config: &Config, home: &Home) -> Check {
    let file = home.config_file();
    let state = format!(
        "{}{}",
        file.display(),
        if file.exists() {
            ""
        } else {
            " (absent, so defaults apply)"
        }
    );
    let remarks = [state]
        .into_iter()
        .chain(config.warnings.iter().cloned())
        .collect::<Vec<_>>()
        .join("\n      ");
    Check {
        name: "config".into(),
        outcome: config.broken.clone().map_or(Ok(remarks), Err),
    }
}

/// One check for each model of the chain.
pub async fn check_models(context: &Context) -> (Vec<Check>, Usage) {
    let models = context
        .chain()
        .await
        .each_alone()
        .filter(|_| context.config.broken.is_none());
    let checking = models.map(|alone| async move { (check(&context.engine, &alone).await, alone) });
    let (mut checks, mut total) = (Vec::new(), Usage::default());
    for ((outcome, usage), alone) in futures_util::future::join_all(checking).await {
        checks.push(Check {
            name: alone.main_model().into(),
            outcome,
        });
        total += usage;
    }
    (checks, total)
}

async fn check(engine: &Arc<Engine>, chain: &Arc<Chain>) -> (Result<String>, Usage) {
    let mut drawn: Vec<char> = ('1'..='9').collect();
    fastrand::shuffle(&mut drawn);
    let drawn: String = drawn[..5].iter().collect();
    let question = Question::new(
        "What number is written here?",
        Some(Language::English),
        Purpose::Handoff,
    );
    let view = View::new(digits::draw(&drawn), Limits::default().max_edge_px);
    let (answer, usage) = engine
        .look(
            chain,
            Job {
                views: vec![view],
                question: question.into(),
            },
        )
        .await;
    let verdict = answer.and_then(|answer| {
        if answer.text.replace([' ', ','], "").contains(&drawn) {
            return Ok(format!("read the digits {drawn} from a test image"));
        }
        let cause = format!(
            "The test image showed {drawn}, but the model said \"{}\"",
            one_line(&answer.text, 120)
        );
        Err(Code::ModelNoImage.with_fix(
            cause,
            "The endpoint may drop images: choose another route or model.",
        ))
    });
    (verdict, usage)
}
