//! A place in a crowd for a connection whose buffers are another library's.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Place;

/// A stream that fails once it is evicted. What it has read since it last wrote counts as held,
/// and each write sends it to the back of the crowd: the longest unanswered goes first.
#[derive(Debug)]
pub struct Guarded<S> {
    stream: S,
    place: Place,
    unanswered_bytes: usize,
}

impl<S> Guarded<S> {
    /// `stream`, which is in the crowd from its first read.
    pub fn new(stream: S, place: Place) -> Self {
        Self { stream, place, unanswered_bytes: 0 }
    }

    /// The stream inside.
    pub fn get_ref(&self) -> &S {
        &self.stream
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
