//! One run: the manager of agreements, with users, a provider and nodes that exist only here.
//!
//! The outcome is counted from what those see, and then compared with the manager's own books.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use ryarn_conf::{Resource, SlaSettings};
use ryarn_sla::{AgreementId, Ending, Errand, Manager, Node, Now, Order};

use super::workload::{MINUTE_MS, Task};

const HOUR_MS: u64 = 60 * MINUTE_MS;

/// What came of some runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub tasks: u64,
    pub accepted: u64,
    /// Accepted tasks that did not end by their deadline.
    pub violations: u64,
    pub cost_micros: u64,
    /// What the accepted tasks would cost without an idle moment, each on the cheapest type that
    /// is fast enough. No planner can do better.
    pub floor_micros: u64,
    pub nodes_rented: u64,
    /// From arrival to end, summed over the tasks that ran.
    pub response_ms: u64,
    pub solves: u32,
    pub solving: Duration,
}

struct World<'a> {
    settings: Arc<SlaSettings>,
    tasks: &'a [Task],
    manager: Manager,
    now_ms: u64,
    /// By node id.
    machines: BTreeMap<String, Machine>,
    /// The running tasks, by when they end.
    ends: BTreeSet<(u64, usize)>,
    on_time: u64,
    outcome: Outcome,
}

struct Machine {
    node_type: String,
    since_ms: u64,
    busy_until_ms: u64,
}

/// Tasks are decided on in a round every `delay_ms`, or with 0 as they arrive.
pub fn run(settings: SlaSettings, tasks: &[Task], delay_ms: u64) -> anyhow::Result<Outcome> {
    let round_ms = |number: usize| tasks[number].arrival_ms.next_multiple_of(delay_ms.max(1));
    let mut order: Vec<_> = (0..tasks.len()).collect();
    order.sort_by_key(|&number| (round_ms(number), tasks[number].deadline_ms));
    let mut coming = order.into_iter().peekable();
    let mut world = World::new(settings, tasks);
    while let Some(now_ms) = world.next_ms(coming.peek().map(|&number| round_ms(number))) {
        world.now_ms = now_ms;
        world.end_tasks();
        while let Some(number) = coming.next_if(|&number| round_ms(number) <= now_ms) {
            world.submit(number);
        }
        world.solve();
        while world.obey()? {}
    }
    world.close_books()
}

impl<'a> World<'a> {
    fn new(settings: SlaSettings, tasks: &'a [Task]) -> Self {
        let settings = Arc::new(settings);
        let (machines, ends, outcome) = Default::default();
        let manager = Manager::new(Arc::clone(&settings), 0);
        Self { settings, tasks, manager, now_ms: 0, machines, ends, on_time: 0, outcome }
    }

    fn next_ms(&self, round_ms: Option<u64>) -> Option<u64> {
        let end_ms = self.ends.first().map(|&(end_ms, _)| end_ms);
        [round_ms, end_ms, self.manager.next_due_ms(self.now_ms)].into_iter().flatten().min()
    }

    fn end_tasks(&mut self) {
        while let Some(&(end_ms, number)) = self.ends.first()
            && end_ms <= self.now_ms
        {
            self.ends.pop_first();
            self.on_time += u64::from(end_ms <= self.tasks[number].deadline_ms);
            self.outcome.response_ms += end_ms - self.tasks[number].arrival_ms;
            self.manager.end(id(number), end_ms, Ending::Succeeded);
        }
    }

    fn submit(&mut self, number: usize) {
        let (task, now) = (&self.tasks[number], Now::at(self.now_ms));
        let tags = task.tags(number, now.ms);
        let answer =
            self.manager.submit(now, id(number), &task.user, &tags.each_ref().map(|it| &**it));
        self.outcome.tasks += 1;
        if answer.is_ok() {
            let costs = self.settings.node_types.iter().filter_map(|node_type| {
                let run_ms = task.run_ms(&node_type.name);
                let micros = run_ms * node_type.price_per_hour_micros / HOUR_MS;
                (now.ms + run_ms <= task.deadline_ms).then_some(micros)
            });
            self.outcome.floor_micros += costs.min().unwrap_or(0);
            self.outcome.accepted += 1;
        }
    }

    fn solve(&mut self) {
        if let Some(problem) = self.manager.problem(Now::at(self.now_ms)) {
            let start = Instant::now();
            let proposal = problem.solve();
            self.outcome.solving += start.elapsed();
            self.outcome.solves += 1;
            self.manager.solved(Now::at(self.now_ms), &proposal);
        }
    }

    /// Says whether the nodes have changed, so that more may be due.
    fn obey(&mut self) -> anyhow::Result<bool> {
        self.manager.advance(Now::at(self.now_ms));
        let mut has_changed = false;
        for order in self.manager.orders() {
            match order {
                Order::Promise { id, nodes, .. } => self.start(id.number as usize, &nodes[0])?,
                Order::Run(errand) => {
                    self.provide(errand)?;
                    has_changed = true;
                }
                _ => {}
            }
        }
        Ok(has_changed)
    }

    fn start(&mut self, number: usize, node: &str) -> anyhow::Result<()> {
        let machine = self.machines.get_mut(node).filter(|it| it.busy_until_ms <= self.now_ms);
        let machine = machine.ok_or_else(|| anyhow::anyhow!("{node} is busy, or not there"))?;
        machine.busy_until_ms = self.now_ms + self.tasks[number].run_ms(&machine.node_type);
        self.ends.insert((machine.busy_until_ms, number));
        Ok(())
    }

    fn provide(&mut self, Errand { name, node_type, .. }: Errand) -> anyhow::Result<()> {
        let (node, now_ms) = (format!("{name}:1"), self.now_ms);
        if let Some(machine) = self.machines.remove(&node) {
            ensure!(machine.busy_until_ms <= now_ms, "{node} is given back while it is busy");
            let types = self.settings.node_types.iter().filter(|it| it.name == node_type);
            let hour_micros: u64 = types.map(|it| it.price_per_hour_micros).sum();
            self.outcome.cost_micros += (now_ms - machine.since_ms).div_ceil(HOUR_MS) * hour_micros;
        } else {
            self.machines
                .insert(node.clone(), Machine { node_type, since_ms: now_ms, busy_until_ms: 0 });
            self.outcome.nodes_rented += 1;
        }
        self.manager.errand_done(now_ms, &name, Ok(node));
        let node = |id: &String| (id.clone(), Node { label: String::new(), size: Resource::ZERO });
        self.manager.set_nodes(now_ms, self.machines.keys().map(node).collect());
        Ok(())
    }

    fn close_books(self) -> anyhow::Result<Outcome> {
        let outcome = Outcome { violations: self.outcome.accepted - self.on_time, ..self.outcome };
        let types = self.manager.node_types(self.now_ms);
        let billed: u64 = types.iter().map(|it| it.bill.cost_micros).sum();
        let violated: u64 = self.manager.accounts().map(|account| account.violated).sum();
        ensure!(
            self.machines.is_empty()
                && (billed, violated) == (outcome.cost_micros, outcome.violations),
            "the manager counts a cost of {billed} and {violated} violations, against {outcome:?}"
        );
        Ok(outcome)
    }
}

impl std::ops::AddAssign for Outcome {
    fn add_assign(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.accepted += other.accepted;
        self.violations += other.violations;
        self.cost_micros += other.cost_micros;
        self.floor_micros += other.floor_micros;
        self.nodes_rented += other.nodes_rented;
        self.response_ms += other.response_ms;
        self.solves += other.solves;
        self.solving += other.solving;
    }
}

fn id(number: usize) -> AgreementId {
    AgreementId { cluster_timestamp: 0, number: number as i32 }
}
