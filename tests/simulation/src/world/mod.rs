//! The simulated cluster: an agenda of steps in virtual time, and those who take them.

mod admin;
mod client;
mod manager;
mod master;
mod network;
mod node;
mod resizing;
mod store;

use std::collections::BTreeMap;

use fastrand::Rng;
use ryarn_cluster::{CallError, ContainerId, Reply};
use ryarn_pretend::Agenda;

use self::admin::Admin;
use self::client::Client;
use self::manager::{Input, Manager};
use self::master::Master;
use self::network::{Peer, Turn};
use self::node::{Node, Start};
use self::resizing::Increase;
use crate::{Fault, Observer, START_MS, Scenario, Traffic, Violation};

/// How long a run goes on after its last job, for the nodes to be cleaned up.
const AFTERMATH_MS: u64 = 25_000;

type Answer = Result<Reply, CallError>;

/// Plays a scenario until its jobs have ended, or until its limit. Gives the time at the end.
pub fn play(scenario: &Scenario, observer: &mut dyn Observer) -> Result<u64, Violation> {
    let mut world = World::new(scenario, observer);
    let mut end_ms = None;
    while let Some((at_ms, step)) = world.agenda.take()
        && at_ms <= end_ms.unwrap_or(scenario.limit_ms)
    {
        world.now_ms = at_ms;
        world.take(step);
        if let Some(violation) = world.violation {
            return Err(violation);
        }
        if end_ms.is_none() && world.jobs_ended == scenario.jobs.len() {
            end_ms = Some(at_ms.max(scenario.calm_ms) + AFTERMATH_MS);
        }
    }
    world.recount();
    world.violation.map_or(Ok(world.now_ms), Err)
}

struct World<'a> {
    scenario: &'a Scenario,
    observer: &'a mut dyn Observer,
    violation: Option<Violation>,
    rng: Rng,
    now_ms: u64,
    agenda: Agenda<Step>,
    serials: u64,
    /// What each living peer is waiting for.
    turns: BTreeMap<Peer, Turn>,
    manager: Manager,
    nodes: Vec<Node>,
    masters: Vec<Master>,
    /// One for each job.
    clients: Vec<Client>,
    admin: Admin,
    jobs_ended: usize,
}

enum Step {
    /// A peer's pause is over, or its call has timed out.
    Due {
        peer: Peer,
        serial: u64,
    },
    Answer {
        peer: Peer,
        serial: u64,
        epoch: u64,
        answer: Answer,
    },
    /// For the activation with this epoch. Any other never sees it.
    Manager {
        epoch: u64,
        input: Input,
    },
    Activate,
    Start(Box<Start>),
    Increase(Box<Increase>),
    Exit {
        node: usize,
        id: ContainerId,
        exit_status: i32,
    },
    Fault(Fault),
    NodeBack(usize),
}

impl<'a> World<'a> {
    fn new(scenario: &'a Scenario, observer: &'a mut dyn Observer) -> Self {
        let mut world = Self {
            scenario,
            observer,
            violation: None,
            rng: Rng::with_seed(!scenario.seed),
            now_ms: 0,
            agenda: Agenda::default(),
            serials: 0,
            turns: BTreeMap::new(),
            manager: Manager::default(),
            nodes: scenario.nodes.iter().map(Node::new).collect(),
            masters: Vec::new(),
            clients: scenario.jobs.iter().map(Client::new).collect(),
            admin: Admin::new(scenario),
            jobs_ended: 0,
        };
        world.after(0, Step::Activate);
        world.pause(Peer::Admin, 1);
        for node in 0..scenario.nodes.len() {
            let ms = world.rng.u64(1..1000);
            world.pause(Peer::Node(node), ms);
        }
        for (index, job) in scenario.jobs.iter().enumerate() {
            world.pause(Peer::Client(index), job.submit_ms);
        }
        scenario.faults.iter().for_each(|&(at_ms, fault)| world.after(at_ms, Step::Fault(fault)));
        world
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Due { peer, serial } => self.due(peer, serial),
            Step::Answer { peer, serial, epoch, answer } => {
                self.answered(peer, serial, epoch, answer)
            }
            Step::Manager { epoch, input } => self.reach_manager(epoch, input),
            Step::Activate => self.activate(),
            Step::Start(start) => self.start_container(*start),
            Step::Increase(increase) => self.increase_container(*increase),
            Step::Exit { node, id, exit_status } => self.end_container(node, id, exit_status),
            Step::Fault(fault) => self.inflict(fault),
            Step::NodeBack(node) => self.node_back(node),
        }
    }

    fn inflict(&mut self, fault: Fault) {
        let (manager, now_ms) = (&mut self.manager, self.now_ms);
        match fault {
            Fault::Crash { down_ms } => self.crash(down_ms),
            Fault::CrashOnWrite { down_ms } => manager.crash_on_write = Some(down_ms),
            Fault::Stall { for_ms } => manager.stalled_until_ms = now_ms + for_ms,
            Fault::StoreSlow { for_ms } => manager.store.slow_until_ms = now_ms + for_ms,
            Fault::StoreFails { for_ms } => manager.store.fails_until_ms = now_ms + for_ms,
            Fault::Reconfigure { configuration } => {
                manager.configuration = configuration;
                self.admin.wants_refresh = true;
            }
            Fault::Node { node, trouble, for_ms } => self.trouble_node(node, trouble, for_ms),
            Fault::AmExits => self.trouble_master(true),
            Fault::AmHangs => self.trouble_master(false),
        }
    }

    fn after(&mut self, ms: u64, step: Step) {
        self.agenda.put(self.now_ms + ms, step);
    }

    fn show(&mut self, traffic: Traffic<'_>) {
        if let Err(fault) = self.observer.observe(self.now_ms, traffic) {
            self.fail(fault);
        }
    }

    fn fail(&mut self, fault: String) {
        self.violation.get_or_insert(Violation { at_ms: self.now_ms, fault });
    }

    fn wall_ms(&self) -> u64 {
        START_MS + self.now_ms
    }

    /// Whether something with this chance goes wrong. In the calm nothing does.
    fn is_unlucky(&mut self, chance: f64) -> bool {
        self.now_ms < self.scenario.calm_ms && self.rng.f64() < chance
    }
}
