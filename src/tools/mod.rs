//! The four agent tools. Each has its schema and behaviour here, once, for Pi, MCP and the CLI.

pub mod analyze;
pub mod export;
pub mod query;
pub mod read;

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    error::{Code, Failure, Result},
    handoff::Session,
    library::Library,
    vision::Context,
};

/// Every word of these is sent with each request to the main model, so they are terse.
#[derive(Serialize)]
pub struct Definition {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Value,
}

pub fn definitions() -> [Definition; 4] {
    [
        analyze::definition(),
        read::definition(),
        query::definition(),
        export::definition(),
    ]
}

pub struct Toolbox {
    pub context: Arc<Context>,
    /// In Pi, analyses are cached in the session instead of the library.
    pub session: Option<Arc<Session>>,
    pub cancel: CancellationToken,
    /// Stands in for the library on disk when nothing may be stored.
    pub scratch_library: Arc<OnceLock<Library>>,
    pub is_ephemeral: bool,
}

impl Toolbox {
    pub fn outside_pi(context: Arc<Context>, scratch_library: Arc<OnceLock<Library>>) -> Self {
        Self {
            context,
            session: None,
            cancel: CancellationToken::new(),
            scratch_library,
            is_ephemeral: false,
        }
    }

    /// The text for the agent: `Err` if the call achieved nothing.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let calling = async {
            self.context.config.broken.clone().map_or(Ok(()), Err)?;
            match name {
                analyze::NAME => Ok(analyze::call(self, parse(arguments)?).await?),
                read::NAME => Ok(read::call(self, parse(arguments)?).await?),
                query::NAME => Ok(Ok(query::call(self, parse(arguments)?).await?)),
                export::NAME => Ok(Ok(export::call(self, parse(arguments)?).await?)),
                _ => Err(Code::BadArgument.because(format!("There is no tool {name:?}"))),
            }
        };
        let outcome = self
            .cancel
            .run_until_cancelled(calling)
            .await
            .unwrap_or_else(|| Err(Failure::cancelled()));
        outcome.unwrap_or_else(|failure| Err(crate::text::one_line(&failure.to_string(), 2000)))
    }

    pub async fn library(&self) -> Result<Library> {
        if self.is_ephemeral || !self.context.config.library {
            return Ok(self.scratch_library.get_or_init(Library::in_memory).clone());
        }
        Library::open(&self.context.caller.home).await
    }
}

fn parse<T: DeserializeOwned>(mut arguments: Value) -> Result<T> {
    // Models fill in what they mean to leave out.
    if let Some(given) = arguments.as_object_mut() {
        given.retain(|_, value| !value.is_null() && *value != "");
    }
    serde_path_to_error::deserialize(arguments).map_err(|error| Code::BadArgument.because(error))
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(one) => Ok(vec![one]),
        many => serde_json::from_value(many).map_err(serde::de::Error::custom),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn together_the_tools_add_at_most_2300_bytes_to_a_request() {
        let as_sent = super::definitions()
            .map(|tool| serde_json::json!({"type": "function", "function": tool, "strict": false}));
        let bytes = serde_json::json!(as_sent).to_string().len();
        assert!(bytes <= 2300, "{bytes}");
    }
}
