//! A core with a virtual clock, a store, and pretend nodes and AMs. It is audited after each event.

mod jobs;
mod masters;
mod nodes;
mod promises;
mod ready_made;
mod restart;
mod updates;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

pub use ryarn_cluster::*;

pub use self::jobs::Job;
pub use self::masters::Am;
pub use self::nodes::Node;
pub use self::promises::within;
pub use self::ready_made::*;
pub use self::updates::*;

pub struct World {
    cluster: Cluster,
    pub now_ms: u64,
    pub epoch: u64,
    wake_at_ms: Option<u64>,
    /// While set, writes are confirmed only by [`World::confirm_write`].
    store_is_held: bool,
    last_issued: u64,
    last_stored: u64,
    calls: usize,
    pub open_calls: BTreeSet<usize>,
    answers: BTreeMap<usize, Result<Reply, CallError>>,
    pub records: Vec<Record>,
    /// None is answered until a test does so.
    pub launches: Vec<AmLaunch>,
    pub stops: Vec<ContainerId>,
    /// Likewise.
    pub sla_work: Vec<SlaWork>,
    /// Likewise.
    pub renewals: Vec<RenewalWork>,
    pub nodes: BTreeMap<String, Node>,
    /// Of every effect, once it is set.
    pub digest: Option<DefaultHasher>,
}

impl World {
    pub fn new(pairs: Pairs) -> Self {
        Self::around(Cluster::new(settings(pairs).into(), activation(START_MS, 0)), START_MS)
    }

    fn around(cluster: Cluster, now_ms: u64) -> Self {
        let mut world = Self {
            cluster,
            now_ms,
            epoch: 0,
            wake_at_ms: None,
            store_is_held: false,
            last_issued: 0,
            last_stored: 0,
            calls: 0,
            open_calls: BTreeSet::new(),
            answers: BTreeMap::new(),
            records: Vec::new(),
            launches: Vec::new(),
            stops: Vec::new(),
            sla_work: Vec::new(),
            renewals: Vec::new(),
            nodes: BTreeMap::new(),
            digest: None,
        };
        world.carry_out_effects();
        world
    }

    /// With `count` nodes of `gb` each, called `n1`, `n2` and so on.
    pub fn with_nodes(pairs: Pairs, count: usize, gb: i64) -> Self {
        let mut world = Self::new(pairs);
        (1..=count).for_each(|i| world.join(Node::new(&format!("n{i}"), gb)));
        world
    }

    pub fn handle(&mut self, event: Event) {
        self.cluster.handle(self.now_ms, event);
        self.cluster.audit().unwrap();
        self.carry_out_effects();
    }

    /// Calls the core as its own parts do.
    pub fn directly(&mut self, call: impl FnOnce(&mut Cluster)) {
        call(&mut self.cluster);
        self.cluster.audit().unwrap();
        self.carry_out_effects();
    }

    /// Moves the clock from tick to tick. No peer calls meanwhile.
    pub fn pass(&mut self, ms: u64) {
        let end_ms = self.now_ms + ms;
        while let Some(at_ms) = self.wake_at_ms.take_if(|at_ms| *at_ms <= end_ms) {
            self.now_ms = at_ms;
            self.handle(Event::Tick);
        }
        self.now_ms = end_ms;
    }

    /// Sets the wall clock, as a stall or an operator does. The next tick comes at once.
    pub fn jump(&mut self, ms: i64) {
        self.now_ms = self.now_ms.strict_add_signed(ms);
        self.wake_at_ms = Some(self.now_ms);
        self.pass(0);
    }

    pub fn hold_store(&mut self) {
        self.store_is_held = true;
    }

    pub fn release_store(&mut self) {
        self.store_is_held = false;
        self.carry_out_effects();
    }

    /// Confirms the oldest write that is outstanding, if any.
    pub fn confirm_write(&mut self) {
        if self.last_stored < self.last_issued {
            self.last_stored += 1;
            self.handle(Event::Stored { ticket: self.last_stored });
        }
    }

    /// Makes a call whose answer may have to wait.
    pub fn send(&mut self, caller: Caller, request: impl Into<Request>) -> CallId {
        self.calls += 1;
        let (id, request) = (CallId(self.calls), request.into());
        self.open_calls.insert(id.0);
        self.handle(Event::Call { id, caller, request });
        id
    }

    pub fn answer(&mut self, id: CallId) -> Option<Result<Reply, CallError>> {
        self.answers.remove(&id.0)
    }

    pub fn is_acknowledged(&mut self, id: CallId) -> bool {
        self.answer(id).map(Result::unwrap).is_some()
    }

    pub fn call_as<C: Call>(&mut self, caller: Caller, call: C) -> Result<C::Answer, CallError> {
        let id = self.send(caller, call);
        let reply = self.answer(id).expect("the call is still open")?;
        Ok(C::answer(reply).expect("the answer is to another kind of call"))
    }

    pub fn call<C: Call>(&mut self, call: C) -> Result<C::Answer, CallError> {
        self.call_as(user(OWNER), call)
    }

    pub fn report(&mut self, id: ApplicationId) -> ApplicationReport {
        *self.call(GetApplication { id }).unwrap()
    }

    pub fn state(&mut self, id: ApplicationId) -> ApplicationState {
        self.report(id).state
    }

    pub fn attempt_states(&mut self, application: ApplicationId) -> Vec<AttemptState> {
        let attempts = self.call(ListAttempts { application }).unwrap();
        attempts.iter().map(|attempt| attempt.state).collect()
    }

    pub fn kill(&mut self, id: ApplicationId) {
        self.call(kill(id)).unwrap();
    }

    pub fn queue(&mut self, name: &str) -> QueueReport {
        *self.call(GetQueue { name: name.into(), depth: 0 }).unwrap().unwrap()
    }

    pub fn used_gb(&mut self, queue: &str) -> i64 {
        self.queue(queue).usage.used.memory_mb() / 1024
    }

    pub fn pending(&mut self) -> u64 {
        self.queue("root").usage.pending_containers
    }

    fn carry_out_effects(&mut self) {
        let mut due_keys = Vec::new();
        for effect in self.cluster.effects() {
            if let Some(digest) = &mut self.digest {
                format!("{effect:?}").hash(digest);
            }
            match effect {
                Effect::Reply { id, result } => {
                    assert!(self.open_calls.remove(&id.0), "{id:?} is answered twice");
                    self.answers.insert(id.0, result);
                }
                Effect::WakeIn { ms } => {
                    assert_eq!(
                        self.wake_at_ms.replace(self.now_ms + ms),
                        None,
                        "two ticks are outstanding"
                    );
                }
                Effect::Store { ticket, record } => {
                    self.last_issued = ticket;
                    self.records.push(*record);
                }
                Effect::MakeKey { kind } => due_keys.push(kind),
                Effect::LaunchAm(launch) => self.launches.push(*launch),
                Effect::StopAm(am) => self.stops.push(am.container.id),
                Effect::Sla(work) => self.sla_work.push(*work),
                Effect::Renewal(work) => self.renewals.push(*work),
                Effect::Notice(_) => {}
            }
        }
        for kind in due_keys {
            self.handle(Event::KeyMade { kind, bytes: self.now_ms.to_be_bytes() });
        }
        if !self.store_is_held && self.last_stored < self.last_issued {
            self.last_stored = self.last_issued;
            self.handle(Event::Stored { ticket: self.last_stored });
        }
    }

    pub fn finish_digest(&self) -> Option<u64> {
        self.digest.as_ref().map(Hasher::finish)
    }
}

fn activation(now_ms: u64, epoch: u64) -> Activation {
    let key = |id: i32| MasterKey { id: id.wrapping_add(1000 * epoch as i32), bytes: [0; 8] };
    Activation {
        cluster_timestamp: now_ms as i64,
        keys: FIRST_KEY_IDS.map(key),
        web_url: "http://rm:8088".into(),
        proxy_url: "http://proxy:8089".into(),
    }
}
