//! AMs, which use the protocol as Hadoop's client library does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_cluster::*;

use super::network::Peer;
use super::node::{Process, Start};
use super::{Answer, Step, World};
use crate::{Place, Scenario, Tasks};

/// How long past its duration a task is waited for. A restart can leave nobody who knows of it.
const TASK_TIMEOUT_MS: u64 = 30_000;

pub(super) struct Master {
    pub job: usize,
    attempt: AttemptId,
    key_id: i32,
    /// Its node and its container, unless it is unmanaged.
    pub container: Option<(usize, ContainerId)>,
    is_alive: bool,
    /// That of the last reply; `None` while it has to register.
    response_id: Option<i32>,
    /// For each group of tasks, the count that the ResourceManager is taken to have.
    asked: Vec<u32>,
    /// Each with its group, and the time at which it is given up.
    tasks: BTreeMap<ContainerId, (usize, u64)>,
    /// Until it has, it asks for at least the size of its gang, however few tasks are left.
    has_had_tasks: bool,
    /// Not yet sent.
    releases: Vec<ContainerId>,
    /// Likewise.
    pub updates: Vec<UpdateRequest>,
    /// Released, and not yet reported as ended. They are sent again after a restart.
    unconfirmed: BTreeSet<ContainerId>,
}

impl World<'_> {
    pub(super) fn start_master(
        &mut self,
        attempt: AttemptId,
        key_id: i32,
        container: Option<(usize, ContainerId)>,
    ) {
        let job = self.clients.iter().position(|client| client.id == Some(attempt.application));
        self.masters.push(Master {
            job: job.expect("an AM is of an application that was submitted"),
            attempt,
            key_id,
            container,
            is_alive: true,
            response_id: None,
            asked: Vec::new(),
            tasks: BTreeMap::new(),
            has_had_tasks: false,
            releases: Vec::new(),
            updates: Vec::new(),
            unconfirmed: BTreeSet::new(),
        });
        let start_up_ms = self.rng.u64(..2000);
        self.pause(Peer::Master(self.masters.len() - 1), start_up_ms);
    }

    pub(super) fn master_acts(&mut self, index: usize) {
        let master = &mut self.masters[index];
        let caller = Caller::Master { attempt: master.attempt, key_id: master.key_id };
        let left = &self.clients[master.job].tasks_left;
        let request: Request = match master.response_id {
            None => RegisterMaster::default().into(),
            Some(_) if left.iter().all(|&count| count == 0) => {
                let status = Some(FinalStatus::Succeeded);
                FinishMaster { status, diagnostics: String::new(), tracking_url: None }.into()
            }
            Some(response_id) => {
                master.allocate(self.scenario, response_id, left, self.now_ms).into()
            }
        };
        self.call(Peer::Master(index), caller, request);
    }

    pub(super) fn master_hears(&mut self, index: usize, request: Request, answer: Answer) {
        use CallError::*;
        let master = &mut self.masters[index];
        let pause_ms = match answer {
            // The answer to its first try was lost.
            Ok(Reply::MasterRegistered(_)) | Err(AlreadyRegistered(_)) => {
                master.response_id = Some(0);
                master.asked = vec![0; self.scenario.jobs[master.job].tasks.len()];
                master.releases = master.unconfirmed.iter().copied().collect();
                if let Ok(Reply::MasterRegistered(registered)) = answer {
                    self.take_over(index, &registered.kept);
                }
                0
            }
            Ok(Reply::Allocation(allocation)) => {
                self.take_allocation(index, &allocation);
                self.rng.u64(200..1500)
            }
            Err(NotRegistered(_)) => {
                master.response_id = None;
                0
            }
            // The label is not there yet.
            Err(InvalidLabel(_)) => {
                master.asked.fill(u32::MAX);
                master.releases = master.unconfirmed.iter().copied().collect();
                1000
            }
            Ok(Reply::Done(())) => return self.exit_master(index, 0),
            Err(AttemptOver(_) | MasterTooLate(_) | InvalidToken(_)) => {
                return self.exit_master(index, 1);
            }
            answer => return self.fail(format!("{request:?} got {answer:?}")),
        };
        self.pause(Peer::Master(index), pause_ms);
    }

    pub(super) fn trouble_master(&mut self, exits: bool) {
        let alive = (0..self.masters.len()).filter(|&index| self.masters[index].is_alive);
        match self.rng.choice(alive.collect::<Vec<_>>()) {
            Some(index) if exits => self.exit_master(index, 1),
            Some(index) => self.halt_master(index),
            None => {}
        }
    }

    /// Stops the AM that ran in a container, if one did.
    pub(super) fn container_gone(&mut self, id: ContainerId) {
        let is_in_it = |master: &Master| master.container.is_some_and(|(_, own)| own == id);
        self.masters.iter().position(is_in_it).inspect(|&index| self.halt_master(index));
    }

    fn exit_master(&mut self, index: usize, exit_status: i32) {
        self.halt_master(index);
        if let Some((node, id)) = self.masters[index].container {
            let ms = self.rng.u64(..500);
            self.after(ms, Step::Exit { node, id, exit_status });
        }
    }

    fn halt_master(&mut self, index: usize) {
        self.masters[index].is_alive = false;
        self.silence(Peer::Master(index));
    }

    fn take_over(&mut self, index: usize, kept: &Grants) {
        let master = &mut self.masters[index];
        for grant in kept.containers.iter().filter(|grant| !master.unconfirmed.contains(&grant.id))
        {
            let group = grant.key.priority as usize - 1;
            let duration_ms = self.scenario.jobs[master.job].tasks[group].duration_ms;
            let timeout_ms = self.now_ms + duration_ms + TASK_TIMEOUT_MS;
            master.tasks.entry(grant.id).or_insert((group, timeout_ms));
            master.has_had_tasks = true;
        }
    }

    fn take_allocation(&mut self, index: usize, allocation: &Allocation) {
        allocation.kept.iter().for_each(|kept| self.take_over(index, kept));
        let master = &mut self.masters[index];
        master.response_id = Some(allocation.response_id);
        master.key_id = allocation.am_rm_key.map_or(master.key_id, |key| key.id);
        for completion in &allocation.completed {
            master.unconfirmed.remove(&completion.id);
            if let Some((group, _)) = master.tasks.remove(&completion.id)
                && completion.exit_status == 0
            {
                let left = &mut self.clients[master.job].tasks_left[group];
                *left = left.saturating_sub(1);
            }
        }
        for grant in &allocation.grants.containers {
            self.use_grant(index, grant, allocation.grants.token_expiry_ms);
        }
        self.take_updates(index, allocation);
    }

    fn use_grant(&mut self, index: usize, grant: &Grant, token_expiry_ms: u64) {
        let (master, group) = (&mut self.masters[index], grant.key.priority as usize - 1);
        let duration_ms = self.scenario.jobs[master.job].tasks[group].duration_ms;
        let is_needed = master.wanted(group, &self.clients[master.job].tasks_left) > 0;
        // Its last count may have crossed this grant, so the next is sent in any case.
        master.asked[group] = u32::MAX;
        master.has_had_tasks = true;
        master.tasks.insert(grant.id, (group, self.now_ms + duration_ms + TASK_TIMEOUT_MS));
        if !is_needed {
            return master.give_up(grant.id);
        }
        // Now and then one is left to expire, or is released while it runs.
        if self.is_unlucky(0.02) {
            return;
        }
        if self.is_unlucky(0.05) {
            self.masters[index]
                .tasks
                .insert(grant.id, (group, self.now_ms + self.rng.u64(..=duration_ms)));
        }
        let node = self.node_for(grant);
        let Some(ms) = self.transit_ms(Peer::Node(node)) else {
            return self.masters[index].give_up(grant.id);
        };
        self.plan_increase(index, grant);
        let process = Process::Task { master: index, duration_ms };
        self.after(
            ms,
            Step::Start(Box::new(Start { node, grant: grant.clone(), token_expiry_ms, process })),
        );
    }
}

impl Master {
    /// Releases a task's container. The task is asked for again.
    pub fn give_up(&mut self, id: ContainerId) {
        if self.tasks.remove(&id).is_some() {
            self.releases.push(id);
            self.unconfirmed.insert(id);
        }
    }

    fn wanted(&self, group: usize, left: &[u32]) -> u32 {
        let running = self.tasks.values().filter(|task| task.0 == group).count();
        left[group].saturating_sub(running as u32)
    }

    fn allocate(
        &mut self,
        scenario: &Scenario,
        response_id: i32,
        left: &[u32],
        now_ms: u64,
    ) -> Allocate {
        let late = self.tasks.iter().filter(|(_, task)| task.1 <= now_ms).map(|(&id, _)| id);
        late.collect::<Vec<_>>().into_iter().for_each(|id| self.give_up(id));
        let (job, mut asks, mut requests) = (&scenario.jobs[self.job], Vec::new(), Vec::new());
        let wanted: u32 = (0..job.tasks.len()).map(|group| self.wanted(group, left)).sum();
        let least = job.gang.and_then(|gang| gang.size).filter(|_| !self.has_had_tasks);
        let mut spare = least.unwrap_or(0).saturating_sub(wanted);
        for (group, tasks) in job.tasks.iter().enumerate() {
            let count = self.wanted(group, left) + std::mem::take(&mut spare);
            if std::mem::replace(&mut self.asked[group], count) != count {
                asks.extend(rows(scenario, tasks, group, count));
                requests.extend((tasks.place == Place::Apart).then(|| apart(tasks, group, count)));
            }
        }
        let blacklist = job.blacklist.iter().filter(|_| response_id == 0);
        Allocate {
            response_id,
            asks,
            requests,
            updates: std::mem::take(&mut self.updates),
            releases: std::mem::take(&mut self.releases),
            blacklist_additions: blacklist.map(|host| host.as_str().into()).collect(),
            ..Allocate::default()
        }
    }
}

fn rows(scenario: &Scenario, tasks: &Tasks, group: usize, count: u32) -> Vec<Ask> {
    let key = AskKey { priority: group as i32 + 1, request_id: 0 };
    let any = Ask { key, place: None, size: tasks.size, count, relax_locality: true, label: None };
    let at = |place: &str| Ask { place: Some(Arc::from(place)), ..any.clone() };
    match &tasks.place {
        Place::Anywhere => vec![any],
        Place::Near(node) => {
            vec![at(&scenario.nodes[*node].host), at(&scenario.nodes[*node].rack), any]
        }
        Place::OnlyInRack(rack) => vec![at(rack), Ask { relax_locality: false, ..any }],
        Place::Labelled(label) => vec![Ask { label: Some(label.clone()), ..any }],
        Place::Apart => Vec::new(),
    }
}

fn apart(tasks: &Tasks, group: usize, count: u32) -> SchedulingRequest {
    let tags = BTreeSet::from([format!("group{group}")]);
    let (scope, namespace) = (Scope::Node, Namespace::Own);
    let bounds = Cardinality { scope, namespace, tags: tags.clone(), least: 0, most: 0 };
    SchedulingRequest {
        key: AskKey { priority: group as i32 + 1, request_id: 0 },
        size: tasks.size,
        count: count as i32,
        tags: tags.into(),
        constraint: Constraint::Cardinality(bounds),
        encoded: [].into(),
    }
}
