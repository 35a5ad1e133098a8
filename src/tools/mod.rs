//! The agent tools. Each has its schema and behaviour here, once, for every door.

pub mod analyze;
mod arguments;
pub mod export;
pub mod measure;
pub mod query;
pub mod read;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

pub use arguments::{Definition, Effect};
use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{
    error::{Code, Failure, Result},
    library::Library,
    picture::Picture,
    reading::{Cache, Context, Input, report::Shorter},
    text::one_line,
};

pub fn definitions() -> [Definition; 5] {
    [
        analyze::definition(),
        measure::definition(),
        read::definition(),
        query::definition(),
        export::definition(),
    ]
}

/// An agent's conversation, for a host that lets us keep things in it.
#[async_trait]
pub trait Conversation: Send + Sync {
    /// Takes the place of the library for single analyses.
    fn cache(&self) -> Arc<dyn Cache>;

    /// The picture whose hash, in an earlier report, starts with these digits.
    async fn recall(&self, hash: &str) -> Result<Input>;

    /// Keeps a picture for a while, in case its file goes.
    fn remember(&self, picture: &Arc<Picture>, path: PathBuf);

    fn remembered_at(&self, path: &Path) -> Option<Arc<Picture>>;
}

/// Pictures that reached an agent's model by another way than these tools.
#[async_trait]
pub trait Recall: Send + Sync {
    async fn recall(&self, hash: &str, context: &Arc<Context>) -> Option<Input>;
}

/// The person behind an agent. A model's arguments are not their consent.
#[async_trait]
pub trait User: Send + Sync {
    /// False also if they cannot be asked, or do not answer.
    async fn confirms(&self, question: &str) -> bool;
}

/// Stands in for the library on disk when nothing may be stored.
pub type ScratchLibrary = Arc<OnceLock<Library>>;

pub struct Toolbox {
    pub context: Arc<Context>,
    pub conversation: Option<Arc<dyn Conversation>>,
    pub recall: Option<Arc<dyn Recall>>,
    pub user: Option<Arc<dyn User>>,
    pub cancel: CancellationToken,
    pub scratch_library: ScratchLibrary,
    /// Nothing may be written down.
    pub is_ephemeral: bool,
}

/// The text for an agent or a user.
pub struct Output {
    pub text: String,
    /// The call achieved nothing.
    pub is_error: bool,
    /// For a report: what will do in its place later in a conversation.
    pub shorter: Option<Shorter>,
    /// What to show the user, where `text` is not fit for that.
    pub for_person: Option<String>,
}

impl Output {
    pub fn success(text: String) -> Self {
        Self {
            text,
            is_error: false,
            shorter: None,
            for_person: None,
        }
    }

    pub fn error(text: String) -> Self {
        Self {
            is_error: true,
            ..Self::success(text)
        }
    }
}

impl From<Failure> for Output {
    fn from(failure: Failure) -> Self {
        Self::error(one_line(&failure.to_string(), 2000))
    }
}

impl Toolbox {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            conversation: None,
            recall: None,
            user: None,
            cancel: CancellationToken::new(),
            scratch_library: Arc::default(),
            is_ephemeral: false,
        }
    }

    /// Carries out a model's call.
    pub async fn call(&self, name: &str, given: Value) -> Output {
        let outcome = self
            .cancel
            .run_until_cancelled(self.dispatch(name, given))
            .await;
        outcome
            .unwrap_or_else(|| Err(Failure::cancelled()))
            .unwrap_or_else(Output::from)
    }

    async fn dispatch(&self, name: &str, given: Value) -> Result<Output> {
        if let Some(failure) = &self.context.config.broken {
            return Err(failure.clone());
        }
        match name {
            analyze::NAME => analyze::call(self, arguments::parse(given)?).await,
            measure::NAME => measure::call(self, arguments::parse(given)?).await,
            read::NAME => read::call(self, arguments::parse(given)?).await,
            query::NAME => query::call(self, arguments::parse(given)?).await,
            export::NAME => export::call(self, arguments::parse(given)?).await,
            _ => Err(Code::BadArgument.because(format!("There is no tool {name:?}"))),
        }
    }

    pub async fn library(&self) -> Result<Library> {
        if self.is_ephemeral || !self.context.config.library {
            return Ok(self.scratch_library.get_or_init(Library::in_memory).clone());
        }
        Library::open(&self.context.caller.home).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn together_the_tools_add_at_most_2500_bytes_to_a_request() {
        let as_sent = super::definitions()
            .map(|tool| json!({"type": "function", "function": tool, "strict": false}));
        let bytes = json!(as_sent).to_string().len();
        assert!(bytes <= 2500, "{bytes}");
    }

    #[test]
    fn a_schema_is_plain_enough_for_every_provider() {
        let expected = json!({"type": "object", "required": ["paths"], "properties": {
            "paths": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Files or sha256: hashes",
            },
            "question": {"type": "string"},
            "crop": {"type": "string", "description": "x,y,width,height"},
            "pages": {"type": "string", "description": "Or frames: 2-4"},
            "compare": {"type": "boolean"},
            "ocr": {"type": "boolean", "description": "Exact text"},
        }});
        assert_eq!(json!(super::analyze::definition().parameters), expected);
        let export = json!(super::export::definition().parameters);
        assert_eq!(
            export["properties"]["fmt"],
            json!({"type": "string", "enum": ["json", "csv"]})
        );
    }
}
