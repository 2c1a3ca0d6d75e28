//! The task of one connection: it reads calls, runs them side by side, and writes the replies.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep, timeout};

use super::reply::{Close, Ticket};
use super::request::{Kind, Request};
use super::running::Running;
use super::{AuthMethod, Caller, Port, Service, handshake, protocol_info};
use crate::RemoteError;
use crate::ipc::frame::Side;
use crate::ipc::transport::{Standing, Transport};
use crate::methods::PROTOCOL_INFO;

/// No further call starts while the peer leaves this much unread.
const MAX_UNSENT_BYTES: usize = 256 << 10;
/// How long a refused peer has to read why.
const LINGER: Duration = Duration::from_secs(2);

struct Connection<'a, S> {
    port: &'a Port<S>,
    transport: Transport,
    caller: Arc<Caller>,
    running: Running<'a, Finished>,
    /// The size of the requests of the running calls.
    running_bytes: usize,
    peer_done_sending: bool,
}

struct Finished {
    ticket: Ticket,
    request_bytes: usize,
    result: Result<Vec<u8>, RemoteError>,
}

pub(super) async fn run<S: Service>(stream: TcpStream, peer: SocketAddr, port: Arc<Port<S>>) {
    // The start and the end are boxed, so that a task does not carry their state while it idles.
    let Some(mut connection) = Box::pin(Connection::open(stream, peer, &port)).await else {
        return;
    };
    let mut idle_timer = pin!(sleep(port.options.idle_timeout));
    let outcome = poll_fn(|cx| match connection.poll_serve(cx) {
        Poll::Pending => connection.poll_idle(cx, idle_timer.as_mut()).map(Ok),
        done => done,
    });
    let reason = match outcome.await {
        Ok(()) => return,
        Err(reason) => reason,
    };
    Box::pin(connection.abandon(reason)).await;
}

impl<'a, S: Service> Connection<'a, S> {
    async fn open(stream: TcpStream, peer: SocketAddr, port: &'a Port<S>) -> Option<Self> {
        let mut transport = Transport::new(stream, Side::Server).ok()?;
        transport.standing = Standing::Stranger(port.strangers.place());
        let handshake = handshake::run(&mut transport, peer, port);
        let outcome = timeout(port.options.handshake_timeout, handshake).await;
        let outcome = outcome.inspect(|outcome| port.options.traffic.count_handshake(outcome));
        let reason = match outcome {
            Ok(Ok(caller)) => {
                transport.framer.set_max_frame_bytes(port.options.max_frame_bytes);
                transport.standing = Standing::Admitted(port.stalled.place());
                return Some(Self {
                    port,
                    transport,
                    caller: Arc::new(caller),
                    running: Running::new(),
                    running_bytes: 0,
                    peer_done_sending: false,
                });
            }
            Ok(Err(reason)) => reason,
            Err(elapsed) => Close::Silent(elapsed.into()),
        };
        close(transport, peer, reason).await;
        None
    }

    /// Makes all the progress that it can. Ready when the connection is over.
    fn poll_serve(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Close>> {
        loop {
            while let Some(finished) = self.running.next_finished(cx) {
                self.running_bytes -= finished.request_bytes;
                self.reply(finished.ticket, finished.result);
            }
            if self.start_calls()? {
                continue;
            }
            // Only now, so that replies which are ready together leave in one write.
            let had_room = self.has_room();
            let flushed = self.transport.poll_flush(cx)?.is_ready();
            if !self.has_room() {
                return Poll::Pending;
            }
            if !had_room {
                continue;
            }
            if self.peer_done_sending {
                let over = flushed && self.running.is_empty();
                return if over { Poll::Ready(Ok(())) } else { Poll::Pending };
            }
            match std::task::ready!(self.transport.poll_fill(cx)) {
                Err(e) if e.kind() == io::ErrorKind::UnexpectedEof => self.peer_done_sending = true,
                other => other?,
            }
        }
    }

    fn reply(&mut self, ticket: Ticket, result: Result<Vec<u8>, RemoteError>) {
        let framer = &mut self.transport.framer;
        let before = framer.unsent().len();
        ticket.reply(framer, result);
        let bytes = (framer.unsent().len() - before) as u64;
        self.port.options.traffic.sent_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    fn has_room(&self) -> bool {
        let options = &self.port.options;
        let within_bounds = self.running.len() < options.max_calls_per_connection
            && self.running_bytes < options.max_frame_bytes;
        (within_bounds || self.running.is_empty())
            && self.transport.framer.unsent().len() < MAX_UNSENT_BYTES
    }

    /// Handles the frames that have arrived, as far as there is room. True if there were any.
    fn start_calls(&mut self) -> Result<bool, Close> {
        let mut any = false;
        while self.has_room()
            && let Some(frame) = self.transport.framer.next_frame().map_err(io::Error::from)?
        {
            self.handle_frame(frame)?;
            any = true;
        }
        Ok(any)
    }

    fn handle_frame(&mut self, frame: Bytes) -> Result<(), Close> {
        let bytes = (size_of::<u32>() + frame.len()) as u64;
        self.port.options.traffic.received_bytes.fetch_add(bytes, Ordering::Relaxed);
        let request = Request::parse(frame)?;
        match request.kind {
            Kind::Call => self.start_call(request),
            Kind::Ping => {}
            Kind::Context => {
                return Err(request.ticket.out_of_place("a second connection context"));
            }
            Kind::Sasl => {
                return Err(request.unexpected_sasl(self.caller.auth_method != AuthMethod::Simple));
            }
        }
        Ok(())
    }

    fn start_call(&mut self, mut request: Request) {
        let Port { options, service, .. } = self.port;
        let request_bytes = request.rest.len();
        let call = request.call(&options.protocols, &self.caller);
        let (ticket, read_at) = (request.ticket, self.transport.last_io);
        match call {
            Err(error) => self.reply(ticket, Err(error)),
            Ok(call) if call.protocol() == PROTOCOL_INFO.name => {
                self.reply(ticket, protocol_info::answer(&options.protocols, &call));
            }
            Ok(call) => {
                self.running_bytes += request_bytes;
                self.running.push(Box::pin(async move {
                    let method = call.method();
                    let result = service.call(call).await;
                    options.traffic.count_call(method, read_at.elapsed());
                    Finished { ticket, request_bytes, result }
                }));
            }
        }
    }

    /// Ready when the connection is to be reaped. Traffic does not touch the timer; when that
    /// fires, it is set again for the time that is left.
    fn poll_idle(&self, cx: &mut Context<'_>, mut timer: Pin<&mut Sleep>) -> Poll<()> {
        let options = &self.port.options;
        let open_connections = &options.traffic.open_connections;
        while timer.as_mut().poll(cx).is_ready() {
            let silence = self.transport.last_io.elapsed();
            let mut left = options.idle_timeout.saturating_sub(silence);
            if left.is_zero() {
                let crowded = open_connections.load(Ordering::Relaxed) >= options.idle_threshold;
                let stalled =
                    silence >= options.stall_timeout && self.transport.framer.held_bytes() > 0;
                if (crowded || stalled) && self.running.is_empty() {
                    return Poll::Ready(());
                }
                left = options.idle_timeout.max(Duration::from_millis(10));
            }
            timer.set(sleep(left));
        }
        Poll::Pending
    }

    /// Closes the socket, and lets the running calls end: a service need not be cancel-safe.
    async fn abandon(self, reason: Close) {
        let Self { transport, caller, mut running, .. } = self;
        let drain = poll_fn(|cx| {
            while running.next_finished(cx).is_some() {}
            if running.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        });
        tokio::join!(close(transport, caller.peer, reason), drain);
    }
}

async fn close(mut transport: Transport, peer: SocketAddr, reason: Close) {
    match &reason {
        Close::Silent(error) if error.kind() != io::ErrorKind::InvalidData => {
            return tracing::debug!(%peer, "connection ended: {error}");
        }
        _ => tracing::info!(%peer, reason = ?reason.to_string(), "connection refused"),
    }
    reason.send_last_words(&mut transport.framer);
    // The peer is being dropped either way, so a failure here changes nothing.
    let _ = timeout(LINGER, transport.finish()).await;
}
