//! The ResourceManager: the real core, and what the server does around it.

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_cluster::{
    Activation, AmLaunch, CallId, Caller, Cluster, Effect, Event, FindAmKey, MasterKey, Record,
    Recovery, Request, SlaAnswer, SlaWork, exit_status,
};

use super::network::{Envelope, Peer};
use super::node::{Process, Start};
use super::store::Store;
use super::{Answer, Step, World};
use crate::Traffic;

const STORE_RETRY_MS: u64 = 500;
/// The part of the ticks at which the core recounts its own ledger.
const RECOUNT_CHANCE: f64 = 0.1;

#[derive(Default)]
pub(super) struct Manager {
    /// `None` while it is down.
    core: Option<Cluster>,
    /// That of the last activation. The first has 1.
    pub epoch: u64,
    /// The index of the configuration that is in the files.
    pub configuration: usize,
    pub store: Store,
    open_calls: BTreeMap<usize, Box<Envelope>>,
    calls: usize,
    /// The serial of each peer's latest registration.
    registrations: BTreeMap<Peer, u64>,
    pub stalled_until_ms: u64,
    /// How long it will be down.
    pub crash_on_write: Option<u64>,
}

pub(super) enum Input {
    Call(Box<Envelope>),
    Event(Box<Event>),
    /// The store's thread tries its batch.
    Commit,
}

impl World<'_> {
    pub(super) fn activate(&mut self) {
        self.manager.epoch += 1;
        let configuration = self.manager.configuration;
        let bytes = key_bytes(self.manager.epoch);
        let activation = Activation {
            cluster_timestamp: self.wall_ms() as i64,
            keys: [(); 3].map(|()| MasterKey { id: self.rng.i32(..), bytes }),
            web_url: "http://rm:8088".into(),
            proxy_url: "http://rm:8088".into(),
        };
        let recovery = Recovery {
            epoch: self.manager.epoch,
            records: self.manager.store.load(),
            is_work_preserving: self.scenario.is_work_preserving,
            fails_fast: false,
            most_record_bytes: Some(1 << 20),
        };
        let settings = Arc::clone(&self.scenario.configurations[configuration].settings);
        match Cluster::recover(settings, activation, recovery) {
            Ok(core) => self.manager.core = Some(core),
            Err(error) => return self.fail(format!("the recovery failed: {error}")),
        }
        self.show(Traffic::Started { configuration });
        self.carry_out_effects();
        self.recount();
    }

    pub(super) fn crash(&mut self, down_ms: u64) {
        self.recount();
        if self.manager.core.take().is_none() {
            return;
        }
        let store = &mut self.manager.store;
        store.commit(self.rng.usize(..=store.in_flight.len()));
        store.in_flight.clear();
        self.manager.open_calls.clear();
        self.show(Traffic::Crashed);
        self.after(down_ms + 1, Step::Activate);
    }

    /// The core's check of itself, which is no part of the auditor's.
    pub(super) fn recount(&mut self) {
        if let Some(Err(fault)) = self.manager.core.as_mut().map(Cluster::audit) {
            self.fail(format!("the ledger is unsound: {fault}"));
        }
    }

    pub(super) fn reach_manager(&mut self, epoch: u64, input: Input) {
        if epoch != self.manager.epoch || self.manager.core.is_none() {
            return;
        }
        if self.now_ms < self.manager.stalled_until_ms {
            let ms = self.manager.stalled_until_ms - self.now_ms;
            return self.after(ms, Step::Manager { epoch, input });
        }
        match input {
            Input::Call(envelope) => self.take_call(envelope),
            Input::Event(event) => self.handle(*event),
            Input::Commit => self.commit(),
        }
    }

    /// Has an event reach the activation with this epoch.
    pub(super) fn tell_manager(&mut self, ms: u64, epoch: u64, event: Event) {
        self.after(ms, Step::Manager { epoch, input: Input::Event(Box::new(event)) });
    }

    fn take_call(&mut self, envelope: Box<Envelope>) {
        // A peer that registers anew does so on a new connection, and has closed the old one.
        let registration = self.manager.registrations.entry(envelope.peer).or_default();
        if envelope.serial < *registration {
            return;
        }
        if matches!(envelope.request, Request::RegisterNode(_) | Request::RegisterMaster(_)) {
            *registration = envelope.serial;
        }
        if let Err(refusal) = self.check_token(&envelope) {
            return self.reply(envelope.peer, envelope.serial, Err(refusal));
        }
        self.show(Traffic::Asked { request: &envelope.request });
        self.manager.calls += 1;
        let (caller, request) = (envelope.caller.clone(), envelope.request.clone());
        self.manager.open_calls.insert(self.manager.calls, envelope);
        self.handle(Event::Call { id: CallId(self.manager.calls), caller, request });
    }

    fn check_token(&mut self, envelope: &Envelope) -> Result<(), ryarn_cluster::CallError> {
        let wall_ms = self.wall_ms();
        let (&Caller::Master { attempt, key_id }, true, Some(core)) =
            (&envelope.caller, envelope.connects, &mut self.manager.core)
        else {
            return Ok(());
        };
        let (caller, request) = (Caller::ResourceManager, FindAmKey { attempt, key_id }.into());
        let call =
            Event::Call { id: CallId(0), caller: caller.clone(), request: Clone::clone(&request) };
        core.handle(wall_ms, call);
        // All else that it can bring about is a notice.
        let result = core.effects().find_map(|effect| match effect {
            Effect::Reply { result, .. } => Some(result),
            _ => None,
        });
        let result = result.expect("a key is looked up at once");
        self.show(Traffic::Answered { caller: &caller, request: &request, result: &result });
        result.map(drop)
    }

    fn commit(&mut self) {
        let (store, epoch) = (&mut self.manager.store, self.manager.epoch);
        if self.now_ms < store.fails_until_ms {
            self.after(STORE_RETRY_MS, Step::Manager { epoch, input: Input::Commit });
            return self.handle(Event::StoreFailed { cause: "the disk is full".into() });
        }
        let ticket = store.commit(self.rng.usize(1..=store.in_flight.len()));
        if !store.in_flight.is_empty() {
            self.plan_commit();
        }
        ticket.inspect(|&ticket| self.handle(Event::Stored { ticket }));
    }

    fn plan_commit(&mut self) {
        let ms = self.manager.store.slow_until_ms.saturating_sub(self.now_ms) + self.rng.u64(1..30);
        self.after(ms, Step::Manager { epoch: self.manager.epoch, input: Input::Commit });
    }

    fn handle(&mut self, event: Event) {
        let (wall_ms, is_tick) = (self.wall_ms(), matches!(event, Event::Tick));
        if let Event::AmLaunched { attempt, result: Err(_) } = event {
            self.show(Traffic::LaunchFailed(attempt));
        }
        let Some(core) = &mut self.manager.core else { return };
        core.handle(wall_ms, event);
        self.carry_out_effects();
        if is_tick && self.rng.f64() < RECOUNT_CHANCE {
            self.recount();
        }
    }

    fn carry_out_effects(&mut self) {
        let effects: Vec<_> = self.manager.core.iter_mut().flat_map(Cluster::effects).collect();
        let epoch = self.manager.epoch;
        for effect in effects {
            match effect {
                Effect::Reply { id, result } => self.answer_call(id, result),
                Effect::WakeIn { ms } => self.tell_manager(ms, epoch, Event::Tick),
                Effect::Store { ticket, record } => self.write(ticket, *record),
                Effect::MakeKey { kind } => {
                    self.tell_manager(0, epoch, Event::KeyMade { kind, bytes: key_bytes(epoch) });
                }
                Effect::LaunchAm(launch) => self.launch(&launch),
                Effect::StopAm(am) => {
                    let (id, node) = (am.container.id, self.node_for(&am.container));
                    self.show(Traffic::Stop(id));
                    if let Some(ms) = self.transit_ms(Peer::Node(node)) {
                        let exit_status = exit_status::KILLED_BY_AM;
                        self.after(ms, Step::Exit { node, id, exit_status });
                    }
                }
                Effect::Renewal(_) => unreachable!("no scenario has Kerberos"),
                Effect::Sla(work) => {
                    let SlaWork::Solve(problem) = *work else { unreachable!("no node is rented") };
                    let (ms, answer) = (self.rng.u64(..1500), SlaAnswer::Solved(problem.solve()));
                    self.tell_manager(ms, epoch, Event::Sla(Box::new(answer)));
                }
                Effect::Notice(_) => {}
            }
        }
    }

    fn answer_call(&mut self, id: CallId, result: Answer) {
        let Some(envelope) = self.manager.open_calls.remove(&id.0) else {
            return self.fail(format!("a call was answered twice, now with {result:?}"));
        };
        let Envelope { peer, serial, caller, request, .. } = &*envelope;
        self.show(Traffic::Answered { caller, request, result: &result });
        self.reply(*peer, *serial, result);
    }

    fn write(&mut self, ticket: u64, record: Record) {
        if self.manager.store.in_flight.is_empty() {
            self.plan_commit();
        }
        self.manager.store.in_flight.push_back((ticket, record));
        if let Some(down_ms) = self.manager.crash_on_write.take()
            && self.now_ms + down_ms < self.scenario.calm_ms
        {
            let ms = self.rng.u64(..40);
            self.after(ms, Step::Fault(crate::Fault::Crash { down_ms }));
        }
    }

    fn launch(&mut self, launch: &AmLaunch) {
        self.show(Traffic::Launch(launch));
        let (grant, epoch) = (launch.am.container.clone(), self.manager.epoch);
        let (node, attempt) = (self.node_for(&grant), grant.id.attempt());
        let Some(ms) = self.transit_ms(Peer::Node(node)) else {
            let result = Err("the node cannot be reached".into());
            return self.tell_manager(2000, epoch, Event::AmLaunched { attempt, result });
        };
        let process = Process::Master { key_id: launch.am_rm_key.id };
        let start = Start { node, grant, token_expiry_ms: launch.token_expiry_ms, process };
        self.after(ms, Step::Start(Box::new(start)));
    }
}

/// Nothing is signed here, so a key's bytes say which activation made it.
fn key_bytes(epoch: u64) -> [u8; 8] {
    epoch.to_be_bytes()
}

pub(super) fn epoch_of(key: MasterKey) -> i64 {
    i64::from_be_bytes(key.bytes)
}
