//! `/vision` and its subcommands.

use std::sync::Arc;

use super::{
    call::Call,
    picker,
    protocol::{CommandEvent, Reply},
};
use crate::{
    error::{Failure, Result},
    reading::{
        Context,
        selftest::{self, Check},
    },
    text::{count, printable},
    tools::{Output, analyze},
};

/// With what Pi shows beside each while the user types.
pub(super) const SUBCOMMANDS: [(&str, &str); 6] = [
    ("status", "Show the vision model, usage and the last error"),
    ("on", "Turn the handoff on"),
    ("off", "Turn the handoff off"),
    ("model", "Choose the vision model"),
    ("test", "Check the set-up, or read one image"),
    ("clear-cache", "Forget this branch's cached answers"),
];
const USAGE: &str =
    "Usage: /vision status | on | off | model [provider/id] | test [image] | clear-cache";

pub async fn run(mut call: Call, name: String, event: CommandEvent) -> Result<Reply> {
    let argument = event.argument.trim();
    let outcome = match name.as_str() {
        "status" => Ok(Output::success(status(&call).await)),
        "on" | "off" => switch(&mut call, name == "on").map(Output::success),
        "model" => picker::choose(&mut call, argument)
            .await
            .map(Output::success),
        "test" => {
            let testing = call.cancel.run_until_cancelled(test(&call, argument));
            testing.await.unwrap_or_else(|| Err(Failure::cancelled()))
        }
        "clear-cache" => {
            let forgotten = count(call.session.clear_cache(), "cached answer");
            Ok(Output::success(format!(
                "Forgot {forgotten} on this branch."
            )))
        }
        _ => Ok(Output::error(USAGE.into())),
    };
    let mut output = outcome.unwrap_or_else(Output::from);
    output.text = printable(&output.text);
    let overruled = Some(call.envelope.session.overruled.clone());
    Ok(Reply {
        overruled,
        ..call.reply().with_output(output)
    })
}

async fn status(call: &Call) -> String {
    let Context {
        config,
        engine,
        caller,
        ..
    } = &*call.context;
    let pi = &call.envelope.pi;
    let sight = if pi.takes_images {
        "takes images"
    } else {
        "text only"
    };
    let mut lines = vec![
        format!("Vision handoff is {}", call.gate.explain()),
        format!("Main model: {} ({sight})", pi.model),
    ];
    for (place, model) in call.context.chain().await.models.iter().enumerate() {
        let role = if place == 0 {
            "Vision model"
        } else {
            "Fallback"
        };
        lines.push(format!("{role}: {}", model.describe()));
    }

    let tally = call.session.meter.tally();
    let usage = tally.usage;
    let in_flight = engine.calls_in_flight();
    lines.push(format!(
        "Calls: {}, cache hits: {}, in flight: {in_flight}",
        usage.calls, tally.cache_hits
    ));
    let cost = usage.input_cost + usage.output_cost;
    let cost = if cost > 0.0 {
        format!(", ${cost:.4}")
    } else {
        String::new()
    };
    lines.push(format!(
        "Tokens: {} in, {} out{cost}",
        usage.input_tokens, usage.output_tokens
    ));
    lines.push(if config.cache.enabled {
        format!(
            "Cache: {} of {}",
            call.session.cached_answers(),
            config.cache.max_entries
        )
    } else {
        "Cache: off".into()
    });
    let last_error = tally
        .last_error
        .map_or("none".into(), |failure| failure.to_string());
    lines.push(format!("Last error: {last_error}"));
    lines.push(format!("Config: {}", caller.home.config_file().display()));
    lines.extend_from_slice(&config.warnings);
    lines.join("\n")
}

fn switch(call: &mut Call, enabled: bool) -> Result<String> {
    if !enabled {
        call.session.cancel();
    }
    call.save_settings(vec![("enabled", enabled.into())])?;
    Ok(format!("Vision handoff is {}", call.gate.explain()))
}

async fn test(call: &Call, image: &str) -> Result<Output> {
    if image.is_empty() {
        Ok(test_set_up(&call.context).await)
    } else {
        test_image(call, image).await
    }
}

async fn test_set_up(context: &Arc<Context>) -> Output {
    let daemon = format!(
        "version {}, pid {}",
        env!("CARGO_PKG_VERSION"),
        std::process::id()
    );
    let mut checks = vec![
        selftest::check_config(&context.config, &context.caller.home),
        Check::new("shim", Ok("loaded in this Pi".into())),
        Check::new("daemon", Ok(daemon)),
    ];
    checks.extend(selftest::check_models(context).await);
    Output {
        is_error: !selftest::all_passed(&checks),
        ..Output::success(selftest::to_text(&checks))
    }
}

/// An explicit diagnosis, so it passes the gate, and neither uses the cache nor adds to it.
async fn test_image(call: &Call, image: &str) -> Result<Output> {
    let toolbox = Call {
        session: Arc::default(),
        ..call.clone()
    }
    .toolbox();
    let inputs = vec![analyze::input_named(&toolbox, image.into()).await];
    let request = analyze::AnalyzeRequest {
        inputs,
        ..analyze::AnalyzeRequest::default()
    };
    Ok(analyze::run(&toolbox, request).await?.to_output())
}
