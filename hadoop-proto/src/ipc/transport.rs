//! A socket joined to a [`Framer`].

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::HANDSHAKE_MAX_FRAME_BYTES;
use super::frame::{FrameError, Framer, Side};
use crate::crowd::Place;

/// Reads land on the stack and are copied out at their true size, so no connection keeps a buffer.
const READ_BYTES: usize = 32 << 10;

pub struct Transport {
    stream: TcpStream,
    pub framer: Framer,
    /// When a byte last moved, in either direction.
    pub last_io: Instant,
    pub standing: Standing,
}

/// When a wait for the peer counts against a port's limits.
pub enum Standing {
    /// Never: this is a client.
    Free,
    /// Always: the peer has not been admitted.
    Stranger(Place),
    /// While a frame is half read or half written.
    Admitted(Place),
}

impl Transport {
    pub fn new(stream: TcpStream, side: Side) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let framer = Framer::new(side, HANDSHAKE_MAX_FRAME_BYTES);
        Ok(Self { stream, framer, last_io: Instant::now(), standing: Standing::Free })
    }

    /// Reads once into the framer. The end of the stream is `UnexpectedEof`.
    pub fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut space = [const { MaybeUninit::uninit() }; READ_BYTES];
        let mut buffer = ReadBuf::uninit(&mut space);
        // Unlike `try_read`, this takes a short read to mean "drained", which saves a system call.
        if Pin::new(&mut self.stream).poll_read(cx, &mut buffer)?.is_pending() {
            return self.wait(cx);
        }
        if buffer.filled().is_empty() {
            let closed = io::Error::new(io::ErrorKind::UnexpectedEof, "closed by the peer");
            return Poll::Ready(Err(closed));
        }
        self.framer.receive(buffer.filled());
        self.last_io = Instant::now();
        Poll::Ready(Ok(()))
    }

    /// Writes all that the framer has queued.
    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.framer.unsent().is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, self.framer.unsent())? {
                Poll::Pending => return self.wait(cx),
                Poll::Ready(0) => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                Poll::Ready(count) => self.framer.mark_sent(count),
            }
            self.last_io = Instant::now();
        }
        Poll::Ready(Ok(()))
    }

    /// Pending, unless the connection has been evicted.
    fn wait(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        match (&mut self.standing, self.framer.held_bytes()) {
            (Standing::Free, _) => {}
            (Standing::Admitted(place), 0) => place.leave(),
            (Standing::Stranger(place) | Standing::Admitted(place), bytes) => {
                place.hold(bytes, cx.waker())?;
            }
        }
        Poll::Pending
    }

    pub async fn fill(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_fill(cx)).await
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_flush(cx)).await
    }

    /// Sends what is queued and waits for a frame: the turn-taking of a handshake.
    pub async fn exchange(&mut self) -> io::Result<Bytes> {
        self.flush().await?;
        loop {
            match self.framer.next_frame()? {
                Some(frame) => return Ok(frame),
                None => self.fill().await?,
            }
        }
    }

    /// Sends what is queued, then discards input until the peer closes. Closing with input unread
    /// would reset the connection, and the peer might never see our last words.
    pub async fn finish(&mut self) {
        if self.flush().await.is_err() || self.stream.shutdown().await.is_err() {
            return;
        }
        loop {
            self.framer = Framer::new(Side::Server, 0);
            if self.fill().await.is_err() {
                return;
            }
        }
    }
}

impl From<FrameError> for io::Error {
    fn from(error: FrameError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
