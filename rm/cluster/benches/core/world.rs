//! Nodes and AMs that keep a core busy. Half the containers end by themselves, a second after
//! their node first reports them; the other half are released by their AM.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ryarn_cluster::*;
use ryarn_conf::Principal;

use crate::{Load, queues};

const START_MS: u64 = 1_700_000_000_000;
const USERS_PER_QUEUE: usize = 4;
const SIZE: Resource = Resource::new(1024, 1);
/// The calls timed together, so that reading the clock does not count for much.
const BATCH: usize = 16;
const WARM_UP_SECONDS: usize = 15;

pub struct World {
    cluster: Cluster,
    now_ms: u64,
    size: Resource,
    /// Whether containers end.
    churns: bool,
    containers_per_am: usize,
    nodes: Vec<Node>,
    ams: Vec<Am>,
    tally: Tally,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub granted: u64,
    pub ended: u64,
    pub in_heartbeats: Duration,
    pub in_other_calls: Duration,
}

#[derive(Default)]
struct Node {
    response_id: i32,
    starting: Vec<ContainerId>,
    running: Vec<ContainerId>,
    killed: Vec<ContainerId>,
}

struct Am {
    attempt: AttemptId,
    response_id: i32,
    held: usize,
    asked: usize,
    /// To be released in the next call, and in the one after.
    releases: [Vec<ContainerId>; 2],
}

impl World {
    /// With every container held, the cluster is about half full.
    pub fn churning(load: &Load) -> Self {
        let slots = (2 * load.applications * load.containers).div_ceil(load.nodes).max(4);
        let mut world = Self::new(load, SIZE.times(slots as i64));
        world.warm_up();
        world
    }

    /// Containers that never end leave `spare_mb` of each node. Then each application asks for
    /// `waiting` more.
    pub fn full(load: &Load, spare_mb: i64, waiting: usize) -> Self {
        let slots = (load.applications * load.containers / load.nodes) as i64;
        let size = Resource::new(SIZE.memory_mb() + spare_mb, 1);
        let spare = Resource::new(spare_mb, i64::from(spare_mb > 0));
        let mut world = Self { size, churns: false, ..Self::new(load, size.times(slots) + spare) };
        world.warm_up();
        world.containers_per_am += waiting;
        world.warm_up();
        world
    }

    /// Plays a second of virtual time, with nodes and AMs taking turns through it.
    pub fn second(&mut self) -> Tally {
        let (turns, second_ms) =
            (self.nodes.len().max(self.ams.len()).div_ceil(BATCH), self.now_ms);
        for turn in 0..turns {
            self.now_ms = second_ms + (1000 * (turn + 1) / turns) as u64;
            let part = |count: usize| count * turn / turns..count * (turn + 1) / turns;
            let heartbeats = part(self.nodes.len()).map(|node| self.heartbeat(node)).collect();
            let time = self.play(heartbeats);
            self.tally.in_heartbeats += time;
            let mut others: Vec<_> = part(self.ams.len()).map(|am| self.allocate(am)).collect();
            others.extend((turn == 0).then_some(Event::Tick));
            let time = self.play(others);
            self.tally.in_other_calls += time;
        }
        std::mem::take(&mut self.tally)
    }

    /// The time that `refreshQueues` takes, between two seconds.
    pub fn refresh(&mut self, load: &Load) -> Duration {
        self.second();
        let refresh = RefreshQueues { settings: Arc::new(queues::settings(load)) };
        self.play(vec![call(0, user("admin"), refresh)])
    }

    fn new(load: &Load, node_size: Resource) -> Self {
        let keys = [MasterKey { id: 1, bytes: [0; 8] }; 3];
        let activation = Activation {
            cluster_timestamp: START_MS as i64,
            keys,
            web_url: String::new(),
            proxy_url: String::new(),
        };
        let mut world = Self {
            cluster: Cluster::new(Arc::new(queues::settings(load)), activation),
            now_ms: START_MS,
            size: SIZE,
            churns: true,
            containers_per_am: load.containers,
            nodes: Vec::new(),
            ams: Vec::new(),
            tally: Tally::default(),
        };
        let leaves = queues::leaves(load);
        (0..load.nodes).for_each(|index| world.add_node(index, node_size));
        (0..load.applications).for_each(|index| world.add_am(index, &leaves));
        world
    }

    fn warm_up(&mut self) {
        (0..WARM_UP_SECONDS).for_each(|_| _ = self.second());
    }

    /// Gives the time that the events took in the core.
    fn play(&mut self, events: Vec<Event>) -> Duration {
        let start = Instant::now();
        events.into_iter().for_each(|event| self.cluster.handle(self.now_ms, event));
        let time = start.elapsed();
        for effect in self.cluster.effects().collect::<Vec<_>>() {
            match effect {
                Effect::Reply { id, result } => match result.expect("every call is valid") {
                    Reply::Heartbeat(reply) => self.nodes[id.0].obey(reply),
                    Reply::Allocation(reply) => self.receive(id.0, &reply),
                    _ => {}
                },
                Effect::Store { ticket, .. } => _ = self.play(vec![Event::Stored { ticket }]),
                _ => {}
            }
        }
        time
    }

    fn heartbeat(&mut self, index: usize) -> Event {
        let node = &mut self.nodes[index];
        let ended = node
            .running
            .extract_if(.., |id| self.churns && ends_by_itself(*id))
            .chain(node.killed.drain(..));
        let completed =
            ended.map(|id| Completion { id, exit_status: 0, diagnostics: "".into() }).collect();
        node.running.append(&mut node.starting);
        let heartbeat = Heartbeat {
            node: node_id(index),
            response_id: node.response_id,
            health: healthy(),
            running: RunningSet::new(node.running.clone()),
            completed,
            node_utilization: None,
            containers_utilization: None,
            container_news: None,
            container_key_id: Some(1),
            nm_key_id: Some(1),
            log_reports: Vec::new(),
            traits: None,
        };
        call(index, Caller::Node, heartbeat)
    }

    fn allocate(&mut self, index: usize) -> Event {
        let am = &mut self.ams[index];
        am.releases.swap(0, 1);
        let releases = std::mem::take(&mut am.releases[1]);
        am.held -= releases.len();
        let wanted = self.containers_per_am.saturating_sub(am.held);
        let key = AskKey { priority: 1, request_id: 0 };
        let ask = Ask {
            key,
            place: None,
            size: self.size,
            count: wanted as u32,
            relax_locality: true,
            label: None,
        };
        let asks = (std::mem::replace(&mut am.asked, wanted) != wanted)
            .then_some(ask)
            .into_iter()
            .collect();
        let request =
            Allocate { response_id: am.response_id, asks, releases, ..Allocate::default() };
        call(index, Caller::Master { attempt: am.attempt, key_id: 1 }, request)
    }

    fn receive(&mut self, index: usize, reply: &Allocation) {
        let (am, granted) = (&mut self.ams[index], &reply.grants.containers);
        am.response_id = reply.response_id;
        am.held += granted.len();
        am.held -=
            reply.completed.iter().filter(|completion| ends_by_itself(completion.id)).count();
        am.asked = am.asked.saturating_sub(granted.len());
        for grant in granted {
            self.nodes[grant.node.id.port as usize].starting.push(grant.id);
            am.releases[0].extend((self.churns && !ends_by_itself(grant.id)).then_some(grant.id));
        }
        self.tally.granted += granted.len() as u64;
        self.tally.ended += reply.completed.len() as u64;
    }

    fn add_node(&mut self, index: usize, size: Resource) {
        let id = node_id(index);
        self.nodes.push(Node::default());
        let text = id.to_string();
        let address = NodeAddress {
            id,
            address: text.clone(),
            http_address: text.clone(),
            token_service: text,
        };
        let registration = RegisterNode {
            address: Arc::new(address),
            rack: format!("/rack{}", index / 40).into(),
            capability: Box::new(size),
            health: healthy(),
            applications: Vec::new(),
            running: Vec::new(),
            completed: Vec::new(),
            log_reports: Vec::new(),
            about: Default::default(),
        };
        self.play(vec![call(index, Caller::Node, registration)]);
    }

    fn add_am(&mut self, index: usize, leaves: &[String]) {
        let id = ApplicationId { cluster_timestamp: START_MS as i64, number: index as i32 + 1 };
        let name = format!("user{}", index / leaves.len() % USERS_PER_QUEUE);
        let owner = Arc::new(Principal::new(&name, &[]));
        let submission = Submission::plain(id, owner, &leaves[index % leaves.len()]);
        let submit = Submit { submission: Arc::new(submission), context: Default::default() };
        self.play(vec![call(index, user(&name), submit)]);
        let attempt = id.attempt(1);
        self.play(vec![call(
            index,
            Caller::Master { attempt, key_id: 1 },
            RegisterMaster::default(),
        )]);
        self.ams.push(Am {
            attempt,
            response_id: 0,
            held: 0,
            asked: 0,
            releases: Default::default(),
        });
    }
}

impl Node {
    fn obey(&mut self, reply: HeartbeatReply) {
        let HeartbeatReply::Normal(reply) = reply else {
            panic!("a node is out of step: {reply:?}")
        };
        self.response_id = reply.response_id;
        for id in reply.orders.iter().flat_map(|orders| &orders.kill_containers) {
            self.killed.extend(self.running.extract_if(.., |running| running == id));
        }
    }
}

fn ends_by_itself(id: ContainerId) -> bool {
    id.number % 2 == 0
}

/// The port is the node's index.
fn node_id(index: usize) -> NodeId {
    NodeId { host: format!("node{index}.example.org"), port: index as i32 }
}

fn healthy() -> Health {
    Health { is_healthy: true, report: String::new(), checked_ms: 0 }
}

fn user(name: &str) -> Caller {
    Caller::User { user: Arc::new(ryarn_conf::Principal::new(name, &[])), address: None }
}

fn call(index: usize, caller: Caller, request: impl Into<Request>) -> Event {
    Event::Call { id: CallId(index), caller, request: request.into() }
}
