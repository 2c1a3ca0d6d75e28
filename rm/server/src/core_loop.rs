//! The loop: the one task that owns the core, feeds it events and carries out its effects.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::{Call, CallError, CallId, Caller, Cluster, Effect, Event, Reply, Request};
use ryarn_store::zookeeper::Lease;
use slab::Slab;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, Sleep};

use crate::launcher::Launcher;
use crate::ration::Ration;
use crate::recovery::Recovered;
use crate::renewer::Renewer;
use crate::sla::SlaWorker;
use crate::store_writer::{StoreClosed, StoreWriter};
use crate::system::{random, wall_ms};
use crate::wire::remote_error;
use crate::{ServerError, Vitals, notices};

/// The calls that may wait for the loop. Beyond that, callers wait to get in.
const INBOX_CALLS: usize = 1024;
/// The calls taken in one turn, before ticks and the store's answers are looked at again.
const BATCH_CALLS: usize = 128;
/// With this many writes outstanding, no call is taken until the store catches up.
const MOST_PENDING_WRITES: u64 = 10_000;

type ReplyTo = oneshot::Sender<Result<Reply, CallError>>;

/// A call in the inbox.
struct Letter {
    caller: Caller,
    request: Request,
    reply_to: ReplyTo,
    /// For a rationed call, where to say how long it took.
    timed_for: Option<oneshot::Sender<Duration>>,
}

/// Where the store and the launcher answer. Each answer is to one effect, which bounds them.
pub type Answers = mpsc::UnboundedSender<Result<Event, ServerError>>;

/// The way into the loop.
#[derive(Clone)]
pub struct Core {
    calls: mpsc::Sender<Letter>,
    ration: Arc<Ration>,
    lease: Option<Lease>,
}

pub struct CoreLoop {
    cluster: Cluster,
    inbox: mpsc::Receiver<Letter>,
    answers: mpsc::UnboundedReceiver<Result<Event, ServerError>>,
    outside: Outside,
    /// Only an elected active has one.
    lease: Option<Lease>,
}

/// What effects act on.
struct Outside {
    open_calls: Slab<ReplyTo>,
    tick: Pin<Box<Sleep>>,
    store: StoreWriter,
    launcher: Launcher,
    sla: SlaWorker,
    /// Only in a secure cluster.
    renewer: Option<Renewer>,
    answers: Answers,
    last_issued: u64,
    last_stored: u64,
    /// When each outstanding write was issued, by ticket.
    issued_at: VecDeque<(u64, Instant)>,
    vitals: Arc<Vitals>,
}

impl Core {
    /// Has the core answer a call.
    pub async fn call<C: Call>(&self, caller: Caller, call: C) -> Result<C::Answer, RemoteError> {
        let (reply_to, reply) = oneshot::channel();
        let letter = Letter { caller, request: call.into(), reply_to, timed_for: None };
        self.calls.send(letter).await.map_err(|_| stopping())?;
        self.answer_of::<C>(reply.await.ok())
    }

    /// The same within the share of the loop's time that HTTP has.
    pub async fn call_rationed<C: Call>(
        &self,
        caller: Caller,
        call: C,
    ) -> Result<C::Answer, RemoteError> {
        let request = call.into();
        let turn = self.ration.turn(&request).await;
        let ((reply_to, reply), (timed_for, took)) = (oneshot::channel(), oneshot::channel());
        let letter = Letter { caller, request, reply_to, timed_for: Some(timed_for) };
        self.calls.send(letter).await.map_err(|_| stopping())?;
        turn.end(took.await.map_err(|_| stopping())?);
        self.answer_of::<C>(reply.await.ok())
    }

    /// How many calls are in the inbox.
    pub fn waiting_calls(&self) -> usize {
        INBOX_CALLS - self.calls.capacity()
    }

    /// False as soon as another ResourceManager may have been elected.
    pub fn is_entitled(&self) -> bool {
        self.lease.as_ref().is_none_or(Lease::holds)
    }

    #[inline]
    fn answer_of<C: Call>(
        &self,
        reply: Option<Result<Reply, CallError>>,
    ) -> Result<C::Answer, RemoteError> {
        // The process may have stood still since the loop answered.
        let reply = reply.filter(|_| self.is_entitled()).ok_or_else(stopping)?;
        C::answer(reply.map_err(remote_error)?)
            .ok_or_else(|| Exception::YarnRuntime.with("the core answered another call"))
    }
}

impl CoreLoop {
    pub fn new(
        Recovered { cluster, store, wire }: Recovered,
        lease: Option<Lease>,
        vitals: &Arc<Vitals>,
        io: &Handle,
    ) -> Result<(Self, Core, StoreClosed), ServerError> {
        let (calls, inbox) = mpsc::channel(INBOX_CALLS);
        let (answer_to, answers) = mpsc::unbounded_channel();
        let (store, closed) = StoreWriter::start(store, wire.clone(), answer_to.clone())?;
        let outside = Outside {
            open_calls: Slab::new(),
            tick: Box::pin(tokio::time::sleep(Duration::ZERO)),
            store,
            sla: SlaWorker::new(&wire.settings, answer_to.clone(), io.clone()),
            launcher: Launcher::new(wire, answer_to.clone(), io.clone()),
            renewer: None,
            answers: answer_to,
            last_issued: 0,
            last_stored: 0,
            issued_at: VecDeque::new(),
            vitals: Arc::clone(vitals),
        };
        let ration = Arc::new(Ration::new(Arc::clone(vitals)));
        let core = Core { calls, ration, lease: lease.clone() };
        Ok((Self { cluster, inbox, answers, outside, lease }, core, closed))
    }

    /// Sends the renewer its work from now on, and gives the way back.
    pub fn connect_renewer(&mut self, renewer: Renewer) -> Answers {
        self.outside.renewer = Some(renewer);
        self.outside.answers.clone()
    }

    /// Runs until the core cannot go on.
    pub async fn run(mut self) -> ServerError {
        let mut batch = Vec::with_capacity(BATCH_CALLS);
        loop {
            if self.lease.as_ref().is_some_and(|lease| !lease.holds()) {
                return ServerError::Deposed("its session may have expired".to_owned());
            }
            self.carry_out_effects();
            self.cluster.set_logged(crate::logs::logged());
            let takes_calls =
                self.outside.last_issued - self.outside.last_stored < MOST_PENDING_WRITES;
            tokio::select! {
                1.. = self.inbox.recv_many(&mut batch, BATCH_CALLS), if takes_calls => {
                    let now_ms = wall_ms();
                    for letter in batch.drain(..) {
                        self.take_call(now_ms, letter);
                    }
                }
                Some(answer) = self.answers.recv() => match answer {
                    Ok(event) => self.answer(event),
                    Err(error) => return error,
                },
                // While no peer can be heard, none may expire.
                () = &mut self.outside.tick, if takes_calls => self.cluster.handle(wall_ms(), Event::Tick),
            }
        }
    }

    #[inline]
    fn take_call(&mut self, now_ms: u64, Letter { caller, request, reply_to, timed_for }: Letter) {
        let id = CallId(self.outside.open_calls.insert(reply_to));
        let timing = timed_for.map(|timed_for| (Instant::now(), timed_for));
        self.cluster.handle(now_ms, Event::Call { id, caller, request });
        if let Some((start, timed_for)) = timing {
            let took = start.elapsed();
            self.outside.vitals.charge_http(took);
            let _ = timed_for.send(took);
        }
    }

    fn answer(&mut self, event: Event) {
        match event {
            Event::Stored { ticket } => self.outside.stored(ticket),
            Event::AmLaunched { attempt, .. } => self.outside.launcher.forget(attempt),
            _ => {}
        }
        self.cluster.handle(wall_ms(), event);
    }

    fn carry_out_effects(&mut self) {
        for effect in self.cluster.effects() {
            self.outside.carry_out(effect);
        }
    }
}

impl Outside {
    fn stored(&mut self, ticket: u64) {
        self.last_stored = ticket;
        let now = Instant::now();
        while let Some((_, issued_at)) = self.issued_at.pop_front_if(|write| write.0 <= ticket) {
            self.vitals.store_writes.record(now - issued_at);
        }
        self.count_pending_writes();
    }

    fn count_pending_writes(&self) {
        self.vitals.pending_writes.store(self.issued_at.len() as u64, Ordering::Relaxed);
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            // A caller that has gone needs no answer.
            Effect::Reply { id, result } => drop(self.open_calls.remove(id.0).send(result)),
            Effect::WakeIn { ms } => {
                self.tick.as_mut().reset(Instant::now() + Duration::from_millis(ms))
            }
            Effect::Store { ticket, record } => {
                self.last_issued = ticket;
                self.issued_at.push_back((ticket, Instant::now()));
                self.count_pending_writes();
                self.store.write(ticket, record);
            }
            Effect::MakeKey { kind } => {
                drop(self.answers.send(random().map(|bytes| Event::KeyMade { kind, bytes })))
            }
            Effect::LaunchAm(launch) => self.launcher.launch(launch),
            Effect::StopAm(am) => self.launcher.stop(am),
            Effect::Sla(work) => self.sla.start(*work),
            // If its thread has ended, the loop is about to hear of that.
            Effect::Renewal(work) => drop(self.renewer.as_ref().map(|renewer| renewer.send(*work))),
            Effect::Notice(notice) => notices::log(&notice),
        }
    }
}

fn stopping() -> RemoteError {
    Exception::Standby.with("this ResourceManager is no longer active")
}

#[cfg(test)]
mod tests {
    use hadoop_proto::yarn::{NodeIdProto, RegisterNodeManagerRequestProto};
    use ryarn_cluster::{CountNodes, NodeState};
    use ryarn_conf::Settings;

    use super::*;

    /// The loop reads the real clock, so this takes as long as an expiry and a sweep.
    #[tokio::test]
    async fn no_node_is_lost_while_a_slow_store_keeps_its_heartbeats_out() {
        let expiry = ("yarn.nm.liveness-monitor.expiry-interval-ms", "3000");
        let settings = Arc::new(Settings::from_pairs([expiry]).unwrap());
        let recovered =
            crate::recovery::recover(settings, None, |_| unreachable!(), |_| Arc::default())
                .unwrap();
        let wire = recovered.wire.clone();
        let (mut core_loop, core, _) =
            CoreLoop::new(recovered, None, &Arc::default(), &Handle::current()).unwrap();
        let node = RegisterNodeManagerRequestProto {
            node_id: Some(NodeIdProto::new("n1", 1)),
            resource: Some(hadoop_proto::resource(8192, 8)),
            ..Default::default()
        };
        let id = CallId(core_loop.outside.open_calls.insert(oneshot::channel().0));
        let request = wire.registration(node, None, "/r1".into()).unwrap().into();
        core_loop.cluster.handle(wall_ms(), Event::Call { id, caller: Caller::Node, request });
        core_loop.carry_out_effects();

        let (ticket, answers) = (2 * MOST_PENDING_WRITES, core_loop.outside.answers.clone());
        core_loop.outside.last_issued = ticket;
        tokio::spawn(core_loop.run());
        tokio::time::sleep(Duration::from_millis(4200)).await;
        answers.send(Ok(Event::Stored { ticket })).unwrap();
        let client = Caller::User { user: Arc::default(), address: None };
        let counts = core.call(client, CountNodes).await.unwrap();
        assert_eq!(counts.of(NodeState::Running), 1);
    }
}
