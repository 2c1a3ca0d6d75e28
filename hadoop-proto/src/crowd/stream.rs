//! A place in a crowd for a connection whose buffers are another library's.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};

use super::{ACCEPT_RETRY, Crowd, Place};

/// A stream that fails once it is evicted. What it has read since it last wrote counts as held,
/// and each write sends it to the back of the crowd: the longest unanswered goes first.
#[derive(Debug)]
pub struct Guarded<S> {
    stream: S,
    place: Place,
    unanswered_bytes: usize,
}

impl Crowd {
    /// The next connection, which is in the crowd from its first read.
    pub async fn accept(
        self: &Arc<Self>,
        listener: &TcpListener,
    ) -> (Guarded<TcpStream>, SocketAddr) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let _ = stream.set_nodelay(true);
                    return (Guarded { stream, place: self.place(), unanswered_bytes: 0 }, peer);
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Mostly a lack of file descriptors, which lasts until some connection ends.
                Err(error) => {
                    tracing::debug!("cannot take more {}: {error}", self.name);
                    self.evict_oldest();
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Guarded<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { stream, place, unanswered_bytes } = &mut *self;
        let before = buffer.filled().len();
        let read = Pin::new(stream).poll_read(cx, buffer);
        *unanswered_bytes += buffer.filled().len() - before;
        place.hold(*unanswered_bytes, cx.waker())?;
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Guarded<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, place, unanswered_bytes } = &mut *self;
        place.hold(*unanswered_bytes, cx.waker())?;
        let written = Pin::new(stream).poll_write_vectored(cx, parts);
        if written.is_ready() {
            *unanswered_bytes = 0;
            place.leave();
            place.hold(0, cx.waker())?;
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
