//! `/vision` and its subcommands.

use serde::Deserialize;
use serde_json::Value;

use super::{
    call::Call,
    protocol::{CommandEvent, Reply},
};
use crate::{
    config::{Access, Config, ConfigFile, LOCAL_OCR, Protocol},
    error::{Code, Failure, Result},
    handoff::{Session, gate::Gate, report},
    host::Ask,
    text::{count, one_line, printable},
    tools::{
        Toolbox,
        analyze::{self, Input},
    },
    vision::{Context, selftest},
};

/// `Ok` or not, the text is for the user.
type Outcome = Result<String, String>;

pub(super) async fn run(
    mut call: Call,
    name: String,
    CommandEvent { argument }: CommandEvent,
) -> Reply {
    let argument = argument.trim();
    let mut overruled = Vec::new();
    let described = |outcome: Result<String>| outcome.map_err(|failure| failure.to_string());
    let outcome = match name.as_str() {
        "status" => Ok(status(&call).await),
        "on" | "off" => described(switch(&mut call, name == "on", &mut overruled)),
        "model" => described(choose_model(&mut call, argument, &mut overruled).await),
        "test" => {
            let testing = async {
                if argument.is_empty() {
                    self_test(&call).await
                } else {
                    test_image(&call, argument).await
                }
            };
            call.cancel
                .run_until_cancelled(testing)
                .await
                .unwrap_or_else(|| Err(Failure::cancelled().to_string()))
        }
        "clear-cache" => Ok(format!(
            "Forgot {} on this branch.",
            count(call.session.handoff.clear_cache(), "cached answer")
        )),
        _ => Err(
            "Usage: /vision status | on | off | model [provider/id] | test [image] | clear-cache"
                .into(),
        ),
    };
    let failed = outcome.is_err();
    Reply {
        text: Some(printable(&outcome.unwrap_or_else(|text| text))),
        failed,
        overruled,
        ..call.reply_with_news()
    }
}

async fn status(call: &Call) -> String {
    let Context { config, engine, .. } = &*call.context;
    let tally = call.session.handoff.tally();
    let usage = tally.usage;
    let sight = if call.pi.takes_images {
        "takes images"
    } else {
        "text only"
    };
    let cost = Some(usage.input_cost + usage.output_cost)
        .filter(|cost| *cost > 0.0)
        .map(|cost| format!(", ${cost:.4}"));
    let cache = if config.cache.enabled {
        format!("{} of {}", tally.cache_entries, config.cache.max_entries)
    } else {
        "off".into()
    };
    let mut lines = vec![
        format!("Vision handoff is {}", call.gate.explain()),
        format!("Main model: {} ({sight})", call.pi.model),
    ];
    let roles = std::iter::once("Vision model").chain(std::iter::repeat("Fallback"));
    lines.extend(
        roles
            .zip(call.context.chain().await.describe())
            .map(|(role, model)| format!("{role}: {model}")),
    );
    lines.push(format!(
        "Calls: {}, cache hits: {}, in flight: {}",
        usage.calls,
        tally.cache_hits,
        engine.calls_in_flight()
    ));
    lines.push(format!(
        "Tokens: {} in, {} out{}",
        usage.input_tokens,
        usage.output_tokens,
        cost.unwrap_or_default()
    ));
    lines.push(format!("Cache: {cache}"));
    lines.push(format!(
        "Last error: {}",
        tally
            .last_error
            .map_or("none".into(), |failure| failure.to_string())
    ));
    lines.push(format!(
        "Config: {}",
        call.daemon.home.config_file().display()
    ));
    lines.extend(config.warnings.iter().cloned());
    lines.join("\n")
}

fn switch(call: &mut Call, enabled: bool, overruled: &mut Vec<&'static str>) -> Result<String> {
    if !enabled {
        call.session.handoff.cancel();
    }
    save(
        call,
        vec![("enabled", enabled.into())],
        &["VISION_ENABLED"],
        overruled,
    )?;
    Ok(format!("Vision handoff is {}", call.gate.explain()))
}

/// Writes the settings, and makes them count now even where `variables` would override them.
fn save(
    call: &mut Call,
    changes: Vec<(&'static str, Value)>,
    variables: &[&'static str],
    overruled: &mut Vec<&'static str>,
) -> Result<()> {
    ConfigFile::update(&call.daemon.home, changes)?;
    let mut caller = call.context.caller.clone();
    overruled.extend(
        variables
            .iter()
            .filter(|name| caller.env.remove(**name).is_some()),
    );
    let config = Config::load_or_broken(&caller);
    call.gate = Gate::of(&call.pi, &config, &caller);
    call.context = Context::new(
        call.daemon.engine.clone(),
        config,
        caller,
        call.context.host.clone(),
    );
    Ok(())
}

#[derive(Deserialize)]
struct PiModel {
    provider: String,
    id: String,
    api: String,
    input: Vec<String>,
}

async fn choose_model(
    call: &mut Call,
    argument: &str,
    overruled: &mut Vec<&'static str>,
) -> Result<String> {
    let host = call.context.host.clone();
    let known: Vec<PiModel> = host.ask(Ask::Models).await.unwrap_or_default();
    let sees = |model: &&PiModel| {
        model.api != "pi-virtual" && model.input.iter().any(|kind| kind == "image")
    };
    let mut offered: Vec<String> = known
        .iter()
        .filter(sees)
        .map(|model| format!("{}/{}", model.provider, model.id))
        .collect();
    offered.push(LOCAL_OCR.into());

    let current = call.context.config.models[0].clone();
    let label = match argument {
        "" => match host
            .ask(Ask::Select {
                title: format!("Vision model (now {})", current.label),
                options: offered.clone(),
            })
            .await
        {
            Some(picked) => picked,
            None => {
                return Ok(format!(
                    "The vision model is still {}. Choices: {}",
                    current.label,
                    offered.join(", ")
                ));
            }
        },
        named => named.to_owned(),
    };
    let has_own_anthropic = matches!(
        current.access,
        Ok(Access::Direct {
            protocol: Protocol::Anthropic,
            ..
        })
    );
    // Pi's models are filed under "pi", so that a baseUrl or apiKey left in the file is never used with them.
    let (provider, model) = match label.split_once('/').filter(|(_, id)| !id.is_empty()) {
        Some(own @ ("local", "ocr") | own @ ("openai-compatible", _)) => own,
        Some(own @ ("anthropic", _)) if has_own_anthropic => own,
        Some(_) if offered.contains(&label) => ("pi", label.as_str()),
        _ => {
            let cause = format!(
                "Pi is not logged in to a vision model {}",
                one_line(&label, 100)
            );
            return Err(Code::Config.with_fix(
                cause,
                "Run /vision model for the list, or name openai-compatible/<id>.",
            ));
        }
    };
    save(
        call,
        vec![("provider", provider.into()), ("model", model.into())],
        &["VISION_PROVIDER", "VISION_MODEL"],
        overruled,
    )?;
    call.session.handoff.cancel();
    Ok(format!(
        "Vision model: {}. /vision test checks it.",
        call.context.chain().await.describe()[0]
    ))
}

async fn self_test(call: &Call) -> Outcome {
    let mut checks = vec![selftest::check_config(
        &call.context.config,
        &call.daemon.home,
    )];
    checks.push(selftest::Check::passed("shim", "loaded in this Pi"));
    checks.push(selftest::Check::passed(
        "daemon",
        format!(
            "version {}, pid {}",
            call.daemon.record.version, call.daemon.record.pid
        ),
    ));
    let (models, usage) = selftest::check_models(&call.context).await;
    call.session.handoff.count(usage);
    checks.extend(models);
    let text = checks
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join("\n");
    if checks.iter().all(|check| check.outcome.is_ok()) {
        Ok(text)
    } else {
        Err(text)
    }
}

/// An explicit diagnosis, so it passes the gate and the cache.
async fn test_image(call: &Call, path: &str) -> Outcome {
    let uncached = std::sync::Arc::new(Session::default());
    let toolbox = Toolbox {
        session: Some(uncached.clone()),
        ..Toolbox::outside_pi(call.context.clone(), Default::default())
    };
    let request = analyze::Request {
        inputs: vec![Input::Named(path.into())],
        question: String::new(),
        crop: None,
        compare: false,
        force: true,
    };
    let (sections, language) = analyze::run(&toolbox, request)
        .await
        .map_err(|failure| failure.to_string())?;
    call.session.handoff.count(uncached.tally().usage);
    let text = report::render(&sections, language);
    if sections.iter().all(|section| section.outcome.is_ok()) {
        Ok(text)
    } else {
        Err(text)
    }
}
