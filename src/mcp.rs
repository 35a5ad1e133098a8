//! The tools over the Model Context Protocol, on standard input and output.

use std::{
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{self, Poll},
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
        ServerConfig, Tool,
    },
    service::RequestContext,
};
use tokio::io::{AsyncRead, ReadBuf, Stdin};
use tokio_util::sync::CancellationToken;

use crate::{
    config::{Caller, Config},
    host::{Event, Host, Ticker},
    library::Library,
    tools::{self, Toolbox},
    vision::{Context, Engine},
};

struct Server {
    engine: Arc<Engine>,
    caller: Caller,
    scratch_library: Arc<OnceLock<Library>>,
    input_closed: CancellationToken,
}

/// Returns when standard input closes.
pub async fn serve(caller: Caller) -> anyhow::Result<()> {
    let input_closed = CancellationToken::new();
    let input = WatchedInput {
        stdin: tokio::io::stdin(),
        closed: input_closed.clone(),
    };
    let server = Server {
        engine: Engine::new(&caller.home),
        caller,
        scratch_library: Arc::default(),
        input_closed: input_closed.clone(),
    };
    match server.serve((input, tokio::io::stdout())).await {
        Ok(running) => drop(running.waiting().await?),
        Err(_) if input_closed.is_cancelled() => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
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
        let to_tool = |tool: tools::Definition| {
            Tool::new(
                tool.name,
                tool.description,
                rmcp::model::object(tool.parameters),
            )
        };
        Ok(ListToolsResult::with_all_items(
            tools::definitions().map(to_tool).into(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mcp: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let config = Config::load_or_broken(&self.caller);
        let (host, mut events) = Host::connect(None);
        let context = Context::new(self.engine.clone(), config, self.caller.clone(), host);
        let toolbox = Toolbox {
            cancel: mcp.ct.child_token(),
            ..Toolbox::outside_pi(context, self.scratch_library.clone())
        };
        let report_progress = async {
            let (mut ticker, mut reported) = (Ticker::default(), None);
            while let Some(event) = events.recv().await {
                // The protocol requires progress to grow, so the bytes of a download are not counted.
                let (Event::Progress(progress), Some(token)) =
                    (event, mcp.meta.get_progress_token())
                else {
                    continue;
                };
                let Some(message) = ticker.tick(&progress) else {
                    continue;
                };
                let (done, total) = if progress.is_in_bytes() {
                    (progress.done as f64 / (progress.total + 1) as f64, None)
                } else {
                    (progress.done as f64, Some(progress.total as f64))
                };
                if reported.is_none_or(|reported| done > reported) {
                    reported = Some(done);
                    let mut notice =
                        ProgressNotificationParam::new(token, done).with_message(message);
                    notice.total = total.filter(|total| *total > 0.0);
                    let _ = mcp.peer.notify_progress(notice).await;
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            () = report_progress => unreachable!("the toolbox holds the sender"),
            outcome = toolbox.call(&request.name, request.arguments.unwrap_or_default().into()) => outcome,
            () = self.lose_client() => Err("The client has gone.".into()),
        };
        Ok(match outcome {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }
        .into())
    }
}

impl Server {
    /// A script may pipe in a request and close at once, so quick calls get a moment to finish.
    async fn lose_client(&self) {
        self.input_closed.cancelled().await;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
}

/// Notices the end of input, which would otherwise leave a long read running and billing for nobody.
struct WatchedInput {
    stdin: Stdin,
    closed: CancellationToken,
}

impl AsyncRead for WatchedInput {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut task::Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<std::io::Result<()>> {
        let room = buffer.remaining();
        let polled = Pin::new(&mut self.stdin).poll_read(context, buffer);
        if polled.is_ready() && room > 0 && buffer.remaining() == room {
            self.closed.cancel();
        }
        polled
    }
}
