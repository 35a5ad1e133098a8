//! Proves that each model really sees. A gateway that drops images still answers politely, but not
//! with our digits.

use std::{fmt, sync::Arc};

use futures_util::future::join_all;

use super::{
    cache::{NoCache, Reuse},
    chain::{Backend, Model},
    context::Context,
    input::Input,
    reader::Reader,
    result::{Answer, Source},
};
use crate::{
    config::{Config, Home, Language},
    error::{Code, Result, run_blocking},
    picture::{Picture, digits},
    text::one_line,
    vision::Question,
};

pub struct Check {
    pub name: String,
    pub outcome: Result<String>,
    /// Nothing is broken, but it is no success either.
    pub is_remark: bool,
}

impl Check {
    pub fn new(name: &str, outcome: Result<String>) -> Self {
        Self {
            name: name.into(),
            outcome,
            is_remark: false,
        }
    }

    pub fn remark(name: &str, text: String) -> Self {
        Self {
            is_remark: true,
            ..Self::new(name, Ok(text))
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.outcome {
            Ok(detail) if self.is_remark => write!(f, "note  {}: {detail}", self.name),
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

/// What users send, which finds the limits that a small picture passes.
const PAGES: [(&str, (u32, u32)); 2] = [
    ("a Retina screenshot", (2880, 1800)),
    ("a long page", (1280, 7000)),
];

/// The checks of each model of the chain, in order.
pub async fn check_models(context: &Arc<Context>) -> Vec<Check> {
    if context.config.broken.is_some() {
        return Vec::new();
    }
    let models = &context.chain().await.models;
    let checks = join_all(models.iter().map(|model| check_model(context, model))).await;
    checks.into_iter().flatten().collect()
}

async fn check_model(context: &Arc<Context>, model: &Arc<Model>) -> Vec<Check> {
    let name = model.label();
    let vision = &context.engine.vision;
    let remote = match &model.backend {
        Backend::Remote(remote) => Some(remote),
        _ => None,
    };
    // The user may have come here after raising them.
    remote.inspect(|remote| vision.forget_limits(remote));
    let drawn = random_digits();
    let mut checks = match ask(context, model, digits::draw(&drawn)).await {
        Ok(answer) => vec![Check::new(name, sees(&answer, &drawn))],
        Err(failure) => return vec![Check::new(name, Err(failure))],
    };
    let Some(remote) = remote else { return checks };
    for page in PAGES {
        checks.push(check_page(context, model, page).await);
    }
    let limits = vision.learnt_limits(remote);
    checks.push(if limits.is_empty() {
        Check::new(name, Ok("ran into no limit".into()))
    } else {
        Check::remark(name, format!("learnt its limits: {}", limits.join("; ")))
    });
    checks
}

fn sees(answer: &Answer, drawn: &str) -> Result<String> {
    if shows(answer, drawn) {
        return Ok(format!("read the digits {drawn} from a test image"));
    }
    let said = one_line(&answer.text, 120);
    Err(Code::ModelNoImage.with_fix(
        format!("The test image showed {drawn}, but the model said \"{said}\""),
        "The endpoint may drop images: choose another route or model.",
    ))
}

async fn check_page(
    context: &Arc<Context>,
    model: &Arc<Model>,
    (what, size): (&str, (u32, u32)),
) -> Check {
    let name = model.label();
    let drawn = random_digits();
    let digits = drawn.clone();
    let answer = match run_blocking(move || Ok(digits::draw_at_end_of_page(&digits, size))).await {
        Ok(page) => ask(context, model, page).await,
        Err(failure) => Err(failure),
    };
    let answer = match answer {
        Ok(answer) => answer,
        Err(failure) => return Check::new(&format!("{name}, on {what}"), Err(failure)),
    };
    let notes: String = answer.notes.iter().map(|note| format!(" {note}")).collect();
    let page = format!("{what} ({}x{})", size.0, size.1);
    if shows(&answer, &drawn) {
        Check::new(name, Ok(format!("read the end of {page}.{notes}")))
    } else {
        Check::remark(
            name,
            format!("took {page}, but missed the digits at its end.{notes}"),
        )
    }
}

fn random_digits() -> String {
    let mut all: Vec<char> = ('1'..='9').collect();
    fastrand::shuffle(&mut all);
    String::from_iter(&all[..5])
}

fn shows(answer: &Answer, digits: &str) -> bool {
    answer.text.replace([' ', ','], "").contains(digits)
}

async fn ask(context: &Arc<Context>, model: &Arc<Model>, picture: Arc<Picture>) -> Result<Answer> {
    let question = Question::new("What number is written here?", Some(Language::English));
    let reader = Reader::new(
        context,
        question,
        Arc::new(NoCache::default()),
        Reuse::Nothing,
    )
    .await;
    let reader = reader.with_chain(context.chain().await.only(model));
    let task = vec![Input::new(Source::Attachment(1), Ok(context.view(picture)))];
    reader.read_in_order(vec![task]).await.remove(0).outcome
}
