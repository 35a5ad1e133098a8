//! The tools over the Model Context Protocol, on standard input and output.

mod attach;
mod input;
mod progress;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
pub use attach::{Listener, attach};
use input::WatchedInput;
use parking_lot::Mutex;
use progress::report_progress;
use rmcp::{
    ErrorData, Peer, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
        ToolAnnotations,
    },
    service::RequestContext,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use crate::{
    config::{Caller, Config},
    events::Reporter,
    reading::{Context, Engine, report::Said},
    tools::{self, Definition, Effect, Output, Recall, ScratchLibrary, Toolbox, User},
};

/// A script may pipe in a request and close at once, so quick calls get a moment to finish.
const GRACE_AFTER_INPUT: Duration = Duration::from_millis(500);
const TIME_TO_CONFIRM: Duration = Duration::from_secs(60);

struct Server {
    engine: Arc<Engine>,
    caller: Caller,
    recall: Option<Arc<dyn Recall>>,
    scratch_library: ScratchLibrary,
    said: Mutex<Said>,
    input_closed: CancellationToken,
}

/// Returns when standard input closes.
pub async fn serve(caller: Caller) -> anyhow::Result<()> {
    let engine = Engine::new(&caller.home);
    let server = Server::new(caller, engine, None);
    server
        .serve_until_closed(tokio::io::stdin(), tokio::io::stdout())
        .await
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pi-vision", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            tools::definitions().map(to_tool).into(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mcp: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default().into();
        Ok(self.call(&request.name, arguments, &mcp).await?.into())
    }
}

impl Server {
    fn new(caller: Caller, engine: Arc<Engine>, recall: Option<Arc<dyn Recall>>) -> Self {
        Self {
            engine,
            caller,
            recall,
            scratch_library: Arc::default(),
            said: Mutex::default(),
            input_closed: CancellationToken::new(),
        }
    }

    async fn serve_until_closed(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> anyhow::Result<()> {
        let closed = self.input_closed.clone();
        let input = WatchedInput {
            input,
            closed: closed.clone(),
        };
        match self.serve((input, output)).await {
            Ok(running) => drop(running.waiting().await?),
            Err(_) if closed.is_cancelled() => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    async fn call(
        &self,
        name: &str,
        arguments: Value,
        mcp: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult, ErrorData> {
        if !tools::definitions().iter().any(|tool| tool.name == name) {
            return Err(ErrorData::invalid_params(
                format!("There is no tool {name:?}"),
                None,
            ));
        }
        let (sender, progress) = mpsc::unbounded_channel();
        let toolbox = self.toolbox(mcp, Reporter::new(move |step| _ = sender.send(step)));
        let output = tokio::select! {
            biased;
            () = report_progress(progress, mcp) => unreachable!("the toolbox holds the sender"),
            output = toolbox.call(name, arguments) => output,
            () = self.lose_client() => Output::error("The client has gone.".into()),
        };
        let text = match &output.shorter {
            Some(shorter) => self.said.lock().shorten(&output.text, shorter),
            None => &output.text,
        };
        let content = vec![ContentBlock::text(text)];
        Ok(if output.is_error {
            CallToolResult::error(content)
        } else {
            CallToolResult::success(content)
        })
    }

    fn toolbox(&self, mcp: &RequestContext<RoleServer>, progress: Reporter) -> Toolbox {
        let config = Config::load_or_broken(&self.caller);
        let context = Context::new(self.engine.clone(), config, self.caller.clone(), progress);
        Toolbox {
            recall: self.recall.clone(),
            user: Some(Arc::new(mcp.peer.clone())),
            cancel: mcp.ct.child_token(),
            scratch_library: self.scratch_library.clone(),
            ..Toolbox::new(context.into())
        }
    }

    async fn lose_client(&self) {
        self.input_closed.cancelled().await;
        tokio::time::sleep(GRACE_AFTER_INPUT).await;
    }
}

fn to_tool(tool: Definition) -> Tool {
    // Each reaches only local files, and the vision model that the user chose.
    let annotations = ToolAnnotations::new()
        .read_only(tool.effect == Effect::None)
        .destructive(tool.effect == Effect::WritesFiles)
        .open_world(false);
    let schema = rmcp::model::object(tool.parameters.to_value());
    Tool::new(tool.name, tool.description, schema).with_annotations(annotations)
}

/// A form with a box to tick, so that accepting every form unseen allows nothing.
#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    /// Allow it
    allow: bool,
}
rmcp::elicit_safe!(Confirmation);

#[async_trait]
impl User for Peer<RoleServer> {
    async fn confirms(&self, question: &str) -> bool {
        let answer = self
            .elicit_with_timeout(question, Some(TIME_TO_CONFIRM))
            .await;
        matches!(answer, Ok(Some(Confirmation { allow: true })))
    }
}
