//! The ResourceManager: the real core, with a store that takes no time and never fails.

use std::collections::VecDeque;
use std::sync::Arc;

use ryarn_cluster::*;
use ryarn_conf::{Principal, Settings};

/// The wall time at which every run begins.
const START_MS: u64 = 1_800_000_000_000;

pub struct Manager {
    core: Cluster,
    pub now_ms: u64,
    /// The effects that concern the rest of the world, in order.
    pub news: VecDeque<Effect>,
    admin: Caller,
}

impl Manager {
    pub fn new(settings: Arc<Settings>) -> Self {
        let activation = Activation {
            cluster_timestamp: START_MS as i64,
            keys: [MasterKey { id: 0, bytes: [0; 8] }; 3],
            web_url: "http://rm:8088".into(),
            proxy_url: "http://rm:8088".into(),
        };
        let mut manager = Self {
            core: Cluster::new(settings, activation),
            now_ms: 0,
            news: VecDeque::new(),
            admin: Caller::User { user: Arc::new(Principal::new("yarn", &[])), address: None },
        };
        manager.carry_out_effects();
        manager
    }

    pub fn tell(&mut self, event: Event) {
        self.core.handle(START_MS + self.now_ms, event);
        self.carry_out_effects();
    }

    pub fn request(&mut self, caller: Caller, request: Request) -> Result<Reply, CallError> {
        self.core.handle(START_MS + self.now_ms, Event::Call { id: CallId(0), caller, request });
        self.carry_out_effects().expect("a call waits for nothing but the store")
    }

    pub fn call<C: Call>(&mut self, caller: Caller, call: C) -> Result<C::Answer, CallError> {
        let reply = self.request(caller, call.into())?;
        Ok(C::answer(reply).expect("a call gets its own kind of answer"))
    }

    /// A call of an administrator.
    pub fn ask<C: Call>(&mut self, call: C) -> Result<C::Answer, CallError> {
        self.call(self.admin.clone(), call)
    }

    pub fn queues(&mut self) -> Result<Vec<QueueMetrics>, CallError> {
        let (mut queues, mut from) = (Vec::new(), None);
        loop {
            let page = self.ask(ListQueueMetrics { from })?;
            queues.extend(page.rows);
            from = page.next;
            if from.is_none() {
                return Ok(queues);
            }
        }
    }

    pub fn running_node(&self, id: &NodeId) -> Option<RunningNode> {
        self.core.running_node(id)
    }

    #[inline]
    pub fn quiet_heartbeat(&mut self, node: RunningNode) -> Option<Arc<Orders>> {
        let orders = self.core.quiet_heartbeat(START_MS + self.now_ms, node);
        if self.core.has_effects() {
            self.carry_out_effects();
        }
        orders
    }

    pub fn quiet_allocate(&mut self, attempt: AttemptId) -> bool {
        self.core.quiet_allocate(START_MS + self.now_ms, attempt)
    }

    pub fn audit(&mut self) -> Result<(), String> {
        self.core.audit()
    }

    /// Gives the reply, if there is one among them.
    fn carry_out_effects(&mut self) -> Option<Result<Reply, CallError>> {
        let (mut reply, mut events) = (None, Vec::new());
        loop {
            for effect in self.core.effects() {
                match effect {
                    Effect::Reply { result, .. } => reply = Some(result),
                    Effect::Store { ticket, .. } => events.push(Event::Stored { ticket }),
                    Effect::MakeKey { kind } => events.push(Event::KeyMade { kind, bytes: [0; 8] }),
                    effect => self.news.push_back(effect),
                }
            }
            if events.is_empty() {
                return reply;
            }
            events.drain(..).for_each(|event| self.core.handle(START_MS + self.now_ms, event));
        }
    }
}
