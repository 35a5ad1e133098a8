//! `/vision model`: choosing among Pi's models, the user's own endpoint and local OCR.

use serde::Deserialize;

use super::{call::Call, link::Ask};
use crate::{
    config::{Config, LOCAL_OCR, OPENAI_COMPATIBLE, variables_for},
    error::{Code, Result},
    text::one_line,
};

const ONLY_INSIDE_PI: &str = " It works only inside Pi: for the command line and other agents, \
                              list an endpoint in fallbacks.";

#[derive(Deserialize)]
struct PiModel {
    provider: String,
    id: String,
    api: String,
    input: Vec<String>,
}

pub(super) async fn choose(call: &mut Call, argument: &str) -> Result<String> {
    let own = endpoint_model(call);
    let of_pi = pi_models(call).await;
    let label = if argument.is_empty() {
        let options = options(own.as_ref(), &of_pi);
        let current = &call.context.config.models[0].label;
        let ask = Ask::Select {
            title: format!("Vision model (now {current}). Pi's own models work only inside Pi."),
            options: options.clone(),
        };
        let Some(picked) = call.link.ask(ask).await else {
            return Ok(format!(
                "The vision model is still {current}. Choices: {}",
                options.join(", ")
            ));
        };
        picked
    } else {
        argument.to_owned()
    };

    let (provider, id) = label
        .split_once('/')
        .filter(|(_, id)| !id.is_empty())
        .unwrap_or_default();
    let own_provider = own.as_ref().and_then(|own| own.split('/').next());
    if provider == OPENAI_COMPATIBLE || Some(provider) == own_provider {
        use_own_endpoint(call, provider, id)?;
    } else if label == LOCAL_OCR {
        leave_own_endpoint(call, provider, id, own)?;
    } else if of_pi.contains(&label) {
        // Under "pi", so that a baseUrl or apiKey that stays in the file is never used with it.
        leave_own_endpoint(call, "pi", &label, own)?;
    } else {
        return Err(Code::Config.with_fix(
            format!(
                "Pi is not logged in to a vision model {}",
                one_line(&label, 100)
            ),
            "Run /vision model for the list, or name openai-compatible/<id>.",
        ));
    }
    call.session.cancel();
    let chain = call.context.chain().await;
    let model = chain.main();
    let mut text = format!(
        "Vision model: {}. /vision test checks it.",
        model.describe()
    );
    if model.host_id().is_some() {
        text.push_str(ONLY_INSIDE_PI);
    }
    Ok(text)
}

fn options(own: Option<&String>, of_pi: &[String]) -> Vec<String> {
    let others = of_pi.iter().filter(|&label| own != Some(label));
    let mut options: Vec<String> = own.into_iter().chain(others).cloned().collect();
    options.push(LOCAL_OCR.into());
    options
}

/// Also if it is named by variables that an earlier choice has overruled.
fn endpoint_model(call: &Call) -> Option<String> {
    call.context.config.endpoint_model.clone().or_else(|| {
        let mut caller = call.context.caller.clone();
        caller.env.clone_from(&call.envelope.env);
        Config::load(&caller).ok()?.endpoint_model
    })
}

async fn pi_models(call: &Call) -> Vec<String> {
    let mut models: Vec<PiModel> = call.link.ask(Ask::Models).await.unwrap_or_default();
    models.retain(|it| it.api != "pi-virtual" && it.input.iter().any(|kind| kind == "image"));
    models
        .iter()
        .map(|model| format!("{}/{}", model.provider, model.id))
        .collect()
}

fn use_own_endpoint(call: &mut Call, provider: &str, id: &str) -> Result<()> {
    for variable in variables_for("baseUrl") {
        call.envelope.session.overruled.remove(variable);
    }
    call.save_settings(vec![("provider", provider.into()), ("model", id.into())])
}

/// The endpoint's settings stay in the file, with the name of its model, for the way back.
fn leave_own_endpoint(
    call: &mut Call,
    provider: &str,
    model: &str,
    own: Option<String>,
) -> Result<()> {
    call.envelope
        .session
        .overruled
        .extend(variables_for("baseUrl").map(String::from));
    let mut changes = vec![("provider", provider.into()), ("model", model.into())];
    changes.extend(own.map(|label| ("endpointModel", label.into())));
    call.save_settings(changes)
}
