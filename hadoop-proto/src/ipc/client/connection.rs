//! Matches replies to calls. Callers queue their frames; one task does the reading and writing, so
//! calls made together leave in one write.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::Error;
use crate::common::RpcResponseHeaderProto;
use crate::common::rpc_response_header_proto::RpcStatusProto;
use crate::ipc::frame::{Part, take_message, take_part};
use crate::ipc::header::{self, MethodHeader};
use crate::ipc::transport::Transport;

/// Calls fail at once, rather than queue, beyond this much that the server has not taken.
const MAX_UNSENT_BYTES: usize = 1 << 30;

type Reply = Result<Bytes, Error>;

/// An open connection, or the reason why it ended.
type State = Result<Open, Error>;

pub(super) struct Connection {
    state: Arc<Mutex<State>>,
    task: AbortHandle,
}

struct Open {
    transport: Transport,
    client_id: Bytes,
    next_call_id: i32,
    waiting: HashMap<i32, oneshot::Sender<Reply>>,
    task_waker: Waker,
}

/// A call on its way. Dropping it forgets the call.
pub(super) struct OpenCall<'a> {
    connection: &'a Connection,
    call_id: i32,
    reply: oneshot::Receiver<Reply>,
}

/// Fails all calls when the task ends, also if that is because its runtime went away.
struct Task(Arc<Mutex<State>>);

impl Connection {
    pub fn spawn(transport: Transport, client_id: Bytes) -> Self {
        let state = Arc::new(Mutex::new(Ok(Open {
            transport,
            client_id,
            next_call_id: 0,
            waiting: HashMap::new(),
            task_waker: Waker::noop().clone(),
        })));
        let task = Task(Arc::clone(&state));
        let task = tokio::spawn(poll_fn(move |cx| task.poll(cx))).abort_handle();
        Self { state, task }
    }

    pub fn start_call(
        &self,
        method: MethodHeader,
        request: &dyn Part,
    ) -> Result<OpenCall<'_>, Error> {
        let (sender, reply) = oneshot::channel();
        let mut state = lock(&self.state);
        let open = state.as_mut().map_err(|error| error.clone())?;
        let framer = &mut open.transport.framer;
        if framer.unsent().len() + request.size() > MAX_UNSENT_BYTES {
            return Err(io::Error::other("over 1 GiB of requests is waiting to be sent").into());
        }
        let call_id = open.next_call_id;
        open.next_call_id = call_id.checked_add(1).unwrap_or(0);
        framer.send(&[&header::request(call_id, open.client_id.clone()), &method, request]);
        open.waiting.insert(call_id, sender);
        open.task_waker.wake_by_ref();
        Ok(OpenCall { connection: self, call_id, reply })
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).is_err()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl OpenCall<'_> {
    pub async fn reply(&mut self) -> Reply {
        (&mut self.reply).await.unwrap_or_else(|_| Err(stopped()))
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if !self.reply.is_terminated()
            && let Ok(open) = &mut *lock(&self.connection.state)
        {
            open.waiting.remove(&self.call_id);
        }
    }
}

impl Task {
    fn poll(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = lock(&self.0);
        if let Ok(open) = &mut *state {
            let Err(error) = ready!(open.poll(cx));
            end(&mut state, error);
        }
        Poll::Ready(())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        end(&mut lock(&self.0), stopped());
    }
}

impl Open {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<std::convert::Infallible, Error>> {
        self.task_waker.clone_from(cx.waker());
        // A failed write is followed by a failed read, and before that the server's reason for
        // closing may still be there to read.
        let _ = self.transport.poll_flush(cx);
        loop {
            while let Some(frame) = self.transport.framer.next_frame()? {
                self.deliver(frame)?;
            }
            ready!(self.transport.poll_fill(cx))?;
        }
    }

    /// Hands a reply to its caller. An error ends the connection.
    fn deliver(&mut self, mut frame: Bytes) -> Result<(), Error> {
        let header: RpcResponseHeaderProto =
            take_message(&mut frame).ok_or_else(|| Error::undecodable("a reply header"))?;
        if !header.client_id().is_empty() && header.client_id() != self.client_id {
            return Err(Error::Protocol("a reply is for another client".into()));
        }
        let call_id = header.call_id.cast_signed();
        let reply = match RpcStatusProto::try_from(header.status) {
            Ok(RpcStatusProto::Success) => {
                Ok(take_part(&mut frame).ok_or_else(|| Error::undecodable("a reply's length"))?)
            }
            Ok(RpcStatusProto::Error) => Err(Error::remote(header)),
            Ok(RpcStatusProto::Fatal) => return Err(Error::remote(header)),
            Err(_) => return Err(Error::undecodable("a reply's status")),
        };
        // Nobody waits for a call that timed out or was dropped.
        if let Some(caller) = self.waiting.remove(&call_id) {
            let _ = caller.send(reply);
        }
        Ok(())
    }
}

/// Closes the socket, and fails present and future calls with `error`.
fn end(state: &mut State, error: Error) {
    if let Ok(open) = state {
        for (_, caller) in open.waiting.drain() {
            let _ = caller.send(Err(error.clone()));
        }
        *state = Err(error);
    }
}

fn stopped() -> Error {
    io::Error::other("the connection's task has stopped").into()
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
