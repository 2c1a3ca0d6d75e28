//! ryarn's core, driven directly: a store that is done at once, AMs that never start, and a clock
//! that moves only when told to.

use std::collections::VecDeque;
use std::sync::Arc;

use ryarn_cluster::{
    Activation, ApplicationId, Call, CallId, Caller, Cluster, Effect, Event, MasterKey, NodeId,
};
use ryarn_conf::{Principal, Settings};
use ryarn_scenarios::{Answer, Backend, Configuration, Manager};
use tempfile::TempDir;

use crate::convert;

const START_MS: u64 = 1_700_000_000_000;
/// Of every master key.
const KEY_ID: i32 = 1;

/// Starts a [`Core`] for each scenario.
pub struct Virtual {
    site: Vec<(String, String)>,
}

impl Virtual {
    pub fn at_heartbeat_pace() -> Self {
        Self { site: vec![("ryarn.scheduler.pace".to_owned(), "heartbeat".to_owned())] }
    }

    pub fn at_default_pace() -> Self {
        Self { site: Vec::new() }
    }
}

impl Backend for Virtual {
    fn start(&mut self, configuration: &Configuration) -> Result<Box<dyn Manager + '_>, String> {
        let files =
            Files { dir: TempDir::new().expect("a temporary directory"), site: self.site.clone() };
        let settings = files.load(configuration)?;
        let activation = Activation {
            cluster_timestamp: START_MS as i64,
            keys: [MasterKey { id: KEY_ID, bytes: [0; 8] }; 3],
            web_url: "http://localhost".to_owned(),
            proxy_url: "http://localhost".to_owned(),
        };
        let mut core = Core {
            cluster: Cluster::new(settings.clone(), activation),
            settings,
            files,
            now_ms: START_MS,
            tick_at_ms: u64::MAX,
            nodes: Vec::new(),
            apps: Vec::new(),
        };
        core.carry_out();
        Ok(Box::new(core))
    }
}

pub struct Files {
    dir: TempDir,
    site: Vec<(String, String)>,
}

impl Files {
    pub fn load(&self, configuration: &Configuration) -> Result<Arc<Settings>, String> {
        configuration.write(self.dir.path(), &self.site);
        let loaded =
            ryarn_conf::load(Some(self.dir.path()), &[]).map_err(|errors| errors.to_string())?;
        Ok(Arc::new(loaded.settings))
    }
}

pub struct Core {
    pub cluster: Cluster,
    pub settings: Arc<Settings>,
    pub files: Files,
    pub now_ms: u64,
    tick_at_ms: u64,
    /// Each with the response id of its last reply.
    pub nodes: Vec<(NodeId, i32)>,
    pub apps: Vec<(ApplicationId, i32)>,
}

impl Core {
    pub fn call<C: Call>(&mut self, caller: Caller, call: C) -> Answer<C::Answer> {
        let event = Event::Call { id: CallId(0), caller, request: call.into() };
        self.cluster.handle(self.now_ms, event);
        let reply = self.carry_out().expect("a reply").map_err(convert::refusal)?;
        Ok(C::answer(reply).expect("a reply of the call's kind"))
    }

    pub fn call_as<C: Call>(&mut self, user: &str, call: C) -> Answer<C::Answer> {
        self.call(Caller::User { user: self.principal(user), address: None }, call)
    }

    pub fn call_as_master<C: Call>(&mut self, app: usize, call: C) -> Answer<C::Answer> {
        self.call(Caller::Master { attempt: self.apps[app].0.attempt(1), key_id: KEY_ID }, call)
    }

    pub fn principal(&self, user: &str) -> Arc<Principal> {
        let groups = self.settings.security.groups.static_overrides.get(user);
        let groups: Vec<&str> = groups.into_iter().flatten().map(String::as_str).collect();
        Arc::new(Principal::new(user, &groups))
    }

    /// Moves the clock, with every tick that falls due on the way.
    pub fn advance(&mut self, ms: u64) {
        let end_ms = self.now_ms + ms;
        while self.tick_at_ms <= end_ms {
            self.now_ms = std::mem::replace(&mut self.tick_at_ms, u64::MAX);
            self.cluster.handle(self.now_ms, Event::Tick);
            self.carry_out();
        }
        self.now_ms = end_ms;
    }

    /// Answers effects until there are none, and returns the reply among them.
    fn carry_out(&mut self) -> Option<Result<ryarn_cluster::Reply, ryarn_cluster::CallError>> {
        let (mut reply, mut events) = (None, VecDeque::new());
        loop {
            for effect in self.cluster.effects() {
                match effect {
                    Effect::Reply { result, .. } => reply = Some(result),
                    Effect::WakeIn { ms } => self.tick_at_ms = self.now_ms + ms.max(1),
                    Effect::Store { ticket, .. } => events.push_back(Event::Stored { ticket }),
                    _ => {}
                }
            }
            let Some(event) = events.pop_front() else {
                return reply;
            };
            self.cluster.handle(self.now_ms, event);
        }
    }
}
