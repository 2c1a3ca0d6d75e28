//! A core behind the real edge, with every effect carried out at once.

use std::sync::{Arc, LazyLock};

use hadoop_proto::Message;
use ryarn_cluster::*;
use ryarn_conf::Settings;
use ryarn_server::wire::Wire;
use ryarn_store::Write;

pub const START_MS: i64 = 1_700_000_000_000;
pub const FAIR: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";

const FEATURES: [(&str, &str); 9] = [
    (
        "yarn.scheduler.capacity.resource-calculator",
        "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
    ),
    ("yarn.node-labels.enabled", "true"),
    ("yarn.resource-types", "gpu"),
    ("yarn.resourcemanager.opportunistic-container-allocation.enabled", "true"),
    ("yarn.resourcemanager.placement-constraints.handler", "scheduler"),
    ("yarn.resourcemanager.reservation-system.enable", "true"),
    ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
    ("yarn.scheduler.fair.preemption", "true"),
    ("yarn.scheduler.capacity.root.default.reservable", "true"),
];

/// Capacity's and Fair's, with what a peer can use turned on.
pub static SETTINGS: LazyLock<[Arc<Settings>; 2]> = LazyLock::new(|| {
    [None, Some(("yarn.resourcemanager.scheduler.class", FAIR))]
        .map(|class| Arc::new(Settings::from_pairs(FEATURES.into_iter().chain(class)).unwrap()))
});

pub struct Driver {
    pub wire: Wire,
    /// What it has stored.
    pub writes: Vec<Write>,
    cluster: Cluster,
    now_ms: u64,
}

pub fn activation() -> Activation {
    Activation {
        cluster_timestamp: START_MS,
        keys: [1; 3].map(|id| MasterKey { id, bytes: [7; 8] }),
        web_url: "http://localhost:8088".into(),
        proxy_url: "http://localhost:8088".into(),
    }
}

impl Driver {
    pub fn new(cluster: Cluster, wire: Wire) -> Self {
        Self { wire, writes: Vec::new(), cluster, now_ms: START_MS as u64 }
    }

    /// Lets `ms` pass.
    pub fn wait(&mut self, ms: u64) {
        self.now_ms += ms;
        self.handle(Event::Tick);
    }

    /// The answer, if there is one at once and it is not a refusal.
    pub fn call<C: Call>(&mut self, caller: Caller, call: C) -> Option<C::Answer> {
        C::answer(self.handle(Event::Call { id: CallId(0), caller, request: call.into() })?)
    }

    /// Lists the applications and the nodes, as a client would.
    pub fn report(&mut self) {
        let all = ListApplications { filter: Arc::default(), from: None };
        for report in self.call(user(), all).iter().flat_map(|page| &page.rows) {
            self.wire.application_report(report, "alice").encode_to_vec();
        }
        self.call(user(), GetTotals);
    }

    fn handle(&mut self, event: Event) -> Option<Reply> {
        let (mut events, mut reply) = (std::collections::VecDeque::from([event]), None);
        while let Some(event) = events.pop_front() {
            self.cluster.handle(self.now_ms, event);
            for effect in self.cluster.effects() {
                match effect {
                    Effect::Reply { result, .. } => reply = result.ok(),
                    Effect::Store { ticket, record } => {
                        self.writes.push(self.wire.store_write(&record));
                        events.push_back(Event::Stored { ticket });
                    }
                    Effect::LaunchAm(launch) => {
                        let result = self.wire.start_request(&launch).map(drop);
                        let attempt = launch.am.container.id.attempt();
                        events.push_back(Event::AmLaunched { attempt, result });
                    }
                    _ => {}
                }
            }
        }
        self.cluster.audit().unwrap();
        reply
    }
}

pub fn user() -> Caller {
    Caller::User { user: owner("alice"), address: None }
}

pub fn owner(name: &str) -> Arc<ryarn_conf::Principal> {
    Arc::new(ryarn_conf::Principal::new(name, &[]))
}
