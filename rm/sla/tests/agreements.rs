//! The manager of agreements under seeded random events, in calm runs and in stormy ones.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use ryarn_conf::{Resource, Settings, SlaSettings};
use ryarn_sla::*;

const BUSY_S: u64 = 300;
/// By then every deadline has passed, and every period has ended.
const END_S: u64 = 900;
const SETTINGS: &str = "enabled=true learning-runs=0 search-nodes=5 node-types=own,small,large \
    provision.command=none provision.timeout=30s provision.drain-time=4s \
    node-type.own.price-per-hour=1 \
    node-type.small.price-per-hour=2 node-type.small.max-rented=2 \
    node-type.small.billing-period=90s node-type.small.boot-time=10s \
    node-type.large.price-per-hour=5 node-type.large.max-rented=2 node-type.large.speed=2 \
    node-type.large.billing-period=60s node-type.large.boot-time=20s \
    job-kinds=one,two job-kind.one.run-time=40s job-kind.two.run-time=20s job-kind.two.nodes=2";

struct World {
    /// Nodes are lost or late, commands fail, jobs overrun, and the manager restarts.
    is_stormy: bool,
    rng: Rng,
    now_ms: u64,
    settings: Arc<SlaSettings>,
    manager: Manager,
    store: BTreeMap<String, Entry>,
    problem: Option<Problem>,
    nodes: BTreeSet<String>,
    /// The provider's machines, with when their nodes register.
    rented: BTreeMap<String, u64>,
    /// The promised jobs' nodes, starts and real ends.
    jobs: BTreeMap<AgreementId, (Vec<String>, u64, u64)>,
    submitted: i32,
}

impl World {
    fn new(seed: u64, is_stormy: bool) -> Self {
        let pairs = SETTINGS.split_whitespace().filter_map(|pair| pair.split_once('='));
        let pairs = pairs.map(|(key, value)| (format!("ryarn.sla.{key}"), value));
        let settings = Arc::new(Settings::from_pairs(pairs).unwrap().sla.unwrap());
        let (manager, rng) = (Manager::new(Arc::clone(&settings), 0), Rng::with_seed(seed));
        let (store, problem, nodes, rented, jobs, now_ms, submitted) = Default::default();
        Self {
            is_stormy,
            rng,
            now_ms,
            settings,
            manager,
            store,
            problem,
            nodes,
            rented,
            jobs,
            submitted,
        }
    }

    fn second(&mut self) {
        self.now_ms += 1000;
        let now = Now::at(self.now_ms);
        self.change_nodes();
        for (id, (.., end_ms)) in self.jobs.extract_if(.., |_, job| job.2 <= now.ms) {
            self.manager.end(id, end_ms, Ending::Succeeded);
        }
        if now.ms < 1000 * BUSY_S && self.rng.u8(..7) == 0 {
            self.submitted += 1;
            let id = AgreementId { cluster_timestamp: 0, number: self.submitted };
            let kind = ["sla.kind=one", "sla.kind=two"][self.rng.usize(..2)];
            let deadline = format!("sla.deadline={}s", self.rng.u64(30..200));
            let _ = self.manager.submit(now, id, "user", &[kind, &deadline]);
        }
        if let Some(problem) = self.problem.take_if(|_| self.rng.bool()) {
            self.manager.solved(now, &problem.solve());
        }
        self.problem = self.problem.take().or_else(|| self.manager.problem(now));
        self.manager.advance(now);
        self.check_plan();
        let orders = self.manager.orders();
        let crashes = self.mishap(100);
        let done = if crashes { self.rng.usize(..=orders.len()) } else { orders.len() };
        orders.into_iter().take(done).for_each(|order| self.obey(order));
        if crashes {
            (self.manager, self.problem) = (Manager::new(Arc::clone(&self.settings), now.ms), None);
            self.manager.restore(now.ms, self.store.values().cloned().collect());
            self.show_nodes();
        }
    }

    fn mishap(&mut self, one_in: u32) -> bool {
        self.is_stormy && self.now_ms < 1000 * BUSY_S && self.rng.u32(..one_in) == 0
    }

    fn change_nodes(&mut self) {
        let up = self.rented.iter().filter(|(_, up_ms)| **up_ms <= self.now_ms);
        let mut nodes: BTreeSet<_> = up.map(|(name, _)| format!("{name}:1")).collect();
        nodes.extend(["a:1".into(), "b:1".into()]);
        nodes.retain(|_| !self.mishap(200));
        if std::mem::replace(&mut self.nodes, nodes) != self.nodes {
            self.show_nodes();
        }
    }

    fn show_nodes(&mut self) {
        let label = |id: &str| if id.starts_with("ryarn") { "rented" } else { "" }.into();
        let node = |id: &String| (id.clone(), Node { label: label(id), size: Resource::new(1, 1) });
        self.manager.set_nodes(self.now_ms, self.nodes.iter().map(node).collect());
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Store(Record { name, entry: Some(entry) }) => {
                drop(self.store.insert(name, entry))
            }
            Order::Store(Record { name, entry: None }) => drop(self.store.remove(&name)),
            Order::Promise { id, nodes, start_ms } => {
                let report = self.manager.agreements(self.now_ms, |it| it.id == id).remove(0);
                let booked_ms = report.agreement.booking.map_or(0, |it| it.end_ms - it.start_ms);
                let percent = if self.mishap(5) { 300 } else { self.rng.u64(50..=95) };
                for (others, _, end_ms) in self.jobs.values().filter(|_| !self.is_stormy) {
                    assert!(*end_ms <= start_ms || others.iter().all(|it| !nodes.contains(it)));
                }
                self.jobs.insert(id, (nodes, start_ms, start_ms + booked_ms * percent / 100));
            }
            Order::Hold(id) => drop(self.jobs.remove(&id)),
            Order::Run(Errand { name, .. }) if self.mishap(4) => {
                self.manager.errand_done(self.now_ms, &name, Err("failed".into()))
            }
            Order::Run(Errand { task, name, .. }) => {
                let boot_ms = if self.mishap(4) { self.rng.u64(..100_000) } else { 10_000 };
                match task {
                    Task::Rent => {
                        _ = self.rented.entry(name.clone()).or_insert(self.now_ms + boot_ms)
                    }
                    Task::Release => _ = self.rented.remove(&name),
                }
                assert!(self.rented.len() <= 4);
                self.manager.errand_done(self.now_ms, &name, Ok(name.clone()));
            }
            _ => {}
        }
    }

    fn check_plan(&self) {
        for MachineReport { bookings, .. } in self.manager.plan(self.now_ms) {
            assert!(bookings.is_sorted_by(|a, b| a.1.end_ms <= b.1.start_ms), "{bookings:?}");
        }
    }
}

#[test]
fn no_node_is_promised_twice_all_is_given_back_and_only_mishaps_break_promises() {
    let seeds = std::env::var("RYARN_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let (mut succeeded, mut rejected, mut violated) = (0, 0, 0);
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut world = World::new(seed, seed % 2 == 1);
        (0..END_S).for_each(|_| world.second());
        assert!(world.rented.is_empty() && world.manager.plan(world.now_ms).is_empty());
        let account = world.manager.accounts().next().unwrap();
        let all = world.manager.agreements(world.now_ms, |_| true);
        assert_eq!(account.succeeded + account.rejected + account.failed, all.len() as u64);
        assert_eq!(
            account.charge_micros,
            all.iter().map(|it| it.agreement.charge_micros).sum::<u64>()
        );
        assert!(world.is_stormy || account.violated == 0);
        succeeded += account.succeeded;
        rejected += account.rejected;
        violated += account.violated;
    }
    assert!(succeeded > 10 * seeds && rejected > seeds && violated > 0);
}
