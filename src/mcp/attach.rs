//! The tools of a process that is already running, for a client that can only start a command.
//!
//! During `pi-vision run`, that process alone has the conversation's pictures, and the user's
//! variables, which clients withhold from the servers that they start.

use std::{io, net::Ipv4Addr, path::Path, sync::Arc};

use anyhow::Context as _;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::Server;
use crate::{
    config::Caller,
    files::{self, Durability},
    reading::Engine,
    secret,
    tools::Recall,
};

pub struct Listener {
    listener: TcpListener,
    token: String,
}

impl Listener {
    /// Writes its port and its token to `ticket`.
    pub async fn bind(ticket: &Path) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let token = secret::new_token();
        let content = format!("{} {token}", listener.local_addr()?.port());
        files::write_atomically(ticket, content.as_bytes(), Durability::Disposable)?;
        Ok(Self { listener, token })
    }

    pub async fn serve(self, caller: Caller, engine: Arc<Engine>, recall: Arc<dyn Recall>) {
        while let Ok((connection, _)) = self.listener.accept().await {
            let server = Server::new(caller.clone(), engine.clone(), Some(recall.clone()));
            tokio::spawn(serve_holder_of(self.token.clone(), connection, server));
        }
    }
}

async fn serve_holder_of(
    token: String,
    mut connection: TcpStream,
    server: Server,
) -> anyhow::Result<()> {
    let mut given = vec![0; token.len()];
    connection.read_exact(&mut given).await?;
    anyhow::ensure!(
        secret::equal_in_constant_time(&given, token.as_bytes()),
        "a wrong token"
    );
    connection.set_nodelay(true)?;
    let (input, output) = connection.into_split();
    server.serve_until_closed(input, output).await
}

/// Joins standard input and output to the listener that wrote `ticket`, until it hangs up.
pub async fn attach(ticket: &Path) -> anyhow::Result<()> {
    let content = files::read_text(ticket).context("The run that this belongs to has ended")?;
    let (port, token) = content.split_once(' ').context("The ticket is damaged")?;
    let mut connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port.parse()?)).await?;
    connection.set_nodelay(true)?;
    connection.write_all(token.as_bytes()).await?;
    let (mut replies, mut requests) = connection.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut tokio::io::stdin(), &mut requests).await });
    tokio::io::copy(&mut replies, &mut tokio::io::stdout()).await?;
    Ok(())
}
