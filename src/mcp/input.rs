//! Notices the end of input, or a long read would go on running and billing for nobody.

use std::{
    pin::Pin,
    task::{self, Poll},
};

use tokio::io::{AsyncRead, ReadBuf};
use tokio_util::sync::CancellationToken;

pub(super) struct WatchedInput<R> {
    pub input: R,
    pub closed: CancellationToken,
}

impl<R: AsyncRead + Unpin> AsyncRead for WatchedInput<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut task::Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<std::io::Result<()>> {
        let room = buffer.remaining();
        let polled = Pin::new(&mut self.input).poll_read(context, buffer);
        if polled.is_ready() && room > 0 && buffer.remaining() == room {
            self.closed.cancel();
        }
        polled
    }
}
