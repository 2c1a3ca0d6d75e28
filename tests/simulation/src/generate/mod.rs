//! The scenario of a seed.
//!
//! The sizes keep every job feasible: however the AMs are placed, some node has room for the
//! largest task, and every queue and user may hold all the AMs and one task more. A gang that may not
//! fit has a short timeout.

mod settings;
mod terms;

use fastrand::Rng;
use ryarn_cluster::{Definition, Interpreter, Label, Resource, Stage};

use self::settings::Site;
use crate::*;

const FAULTS_END_MS: u64 = 50_000;
const LONGEST_TROUBLE_MS: u64 = 20_000;
const CALM_MS: u64 = FAULTS_END_MS + LONGEST_TROUBLE_MS;
/// By then every expiry that a fault set off has passed.
const SETTLED_MS: u64 = CALM_MS + 20_000;
/// Time enough to run every task alone, which the limits on users can come close to.
const LIMIT_MS: u64 = 6 * 3_600_000;
const MOST_JOBS: usize = 9;
const LABEL: &str = "gpu";
const RACKS: [&str; 2] = ["/r1", "/r2"];

impl Scenario {
    /// A small cluster under any of the policies, with more work than fits and a mix of faults.
    pub fn from_seed(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let site = Site::new(rng);
        let nodes = nodes(rng, site.has_label);
        let label = Label { name: LABEL.into(), is_exclusive: rng.bool() };
        let mut jobs: Vec<_> =
            (0..rng.usize(2..MOST_JOBS)).map(|_| job(rng, &site, &nodes)).collect();
        jobs.push(Job {
            submit_ms: SETTLED_MS,
            queue: site.lasting_queue(rng),
            max_attempts: 2,
            lifetime_ms: None,
            change: None,
            must_succeed: true,
            is_in_reservation: false,
            ..job(rng, &site, &nodes)
        });
        for job in &mut jobs {
            if site.agrees && !job.is_in_reservation && rng.bool() {
                terms::make_agreement(rng, job);
            }
            // The nodes of an agreement may have no room for a whole gang beside its AM.
            if site.has_gangs && !(job.must_succeed && job.agreement.is_some()) && rng.u8(..3) > 0 {
                terms::make_gang(rng, job);
            }
        }
        let mut chance = || pick(rng, &[0.0, 0.0, 0.01, 0.05, 0.2]);
        let network = Network { loss: chance(), repeat: chance(), delay: chance() };
        Self {
            seed,
            configurations: vec![site.configuration(rng, true), site.configuration(rng, false)],
            is_work_preserving: rng.u8(..10) > 0,
            labels: Vec::from_iter(site.has_label.then_some(label)),
            reservation: site.reserves.then(|| reservation(rng)),
            faults: faults(rng, nodes.len()),
            nodes,
            jobs,
            network,
            calm_ms: CALM_MS,
            limit_ms: LIMIT_MS,
        }
    }
}

fn nodes(rng: &mut Rng, has_label: bool) -> Vec<NodeSpec> {
    let plain = rng.usize(4..=6);
    let node = |index: usize| NodeSpec {
        host: format!("n{index}"),
        rack: RACKS[index % 2].into(),
        capability: Resource::new(pick(rng, &[8192, 8192, 12_288]), pick(rng, &[8, 16])),
        label: (index == plain).then(|| LABEL.into()),
    };
    (0..plain + usize::from(has_label)).map(node).collect()
}

/// A few GB for the first minute, and perhaps for that of every second minute.
fn reservation(rng: &mut Rng) -> Definition {
    let (size, containers) = (Resource::new(1024, 1), rng.i64(2..=6));
    Definition {
        name: None,
        arrival_ms: START_MS as i64,
        deadline_ms: START_MS as i64 + 60_000,
        period_ms: pick(rng, &[0, 120_000]),
        priority: None,
        interpreter: Interpreter::All,
        stages: vec![Stage { size, containers, concurrency: 1, duration_ms: 60_000 }],
    }
}

fn job(rng: &mut Rng, site: &Site, nodes: &[NodeSpec]) -> Job {
    let submit_ms = rng.u64(..FAULTS_END_MS * 2 / 3);
    let is_managed = rng.u8(..6) > 0;
    let change = match rng.u8(..12) {
        0 => Some(Change::Kill),
        1 => Some(Change::Move(site.lasting_queue(rng))),
        2 => Some(Change::Priority(rng.i32(0..3))),
        _ => None,
    };
    let tasks: Vec<_> = (0..rng.u8(1..=3)).map(|_| tasks(rng, site, nodes)).collect();
    let is_choosy = tasks.iter().any(|tasks| matches!(tasks.place, Place::OnlyInRack(_)));
    let is_in_reservation = site.reserves && rng.u8(..3) == 0;
    Job {
        submit_ms,
        user: pick(rng, &["ann", "bob", "eve"]).into(),
        queue: if is_in_reservation { RESERVABLE.into() } else { site.any_queue(rng) },
        is_in_reservation,
        gang: None,
        agreement: None,
        priority: rng.i32(0..3),
        am_size: is_managed.then_some(Resource::new(1024, 1)),
        max_attempts: rng.u32(1..=4),
        keeps_containers: is_managed && rng.u8(..4) == 0,
        resizes: rng.u8(..4) == 0,
        lifetime_ms: (rng.u8(..15) == 0).then(|| rng.u64(5000..60_000)),
        blacklist: Vec::from_iter(
            (!is_choosy && rng.u8(..6) == 0).then(|| format!("n{}", rng.u8(..4))),
        ),
        tasks,
        change: change.map(|change| (submit_ms + rng.u64(..20_000), change)),
        must_succeed: false,
    }
}

fn tasks(rng: &mut Rng, site: &Site, nodes: &[NodeSpec]) -> Tasks {
    let label = nodes.last().and_then(|node| node.label.clone());
    let place = match (rng.u8(..8), label) {
        (0 | 1, _) => Place::Near(rng.usize(..4)),
        (2, _) => Place::OnlyInRack(pick(rng, &RACKS).into()),
        (3, Some(label)) => Place::Labelled(label),
        (4, _) => Place::Apart,
        _ => Place::Anywhere,
    };
    let is_small = matches!(place, Place::OnlyInRack(_) | Place::Labelled(_));
    let gb = if is_small { 1 } else { pick(rng, &[1, 1, 2, 3, 4]) };
    Tasks {
        count: rng.u32(1..=16),
        size: Resource::new(gb * 1024, rng.i64(1..=gb.min(2))),
        // Short tasks would end before anything is preempted.
        duration_ms: pick(
            rng,
            if site.preempts { &[2000, 20_000, 45_000] } else { &[300, 2000, 8000, 20_000] },
        ),
        place,
    }
}

/// Each run has some kinds of fault and lacks others, so that no kind hides the rest.
fn faults(rng: &mut Rng, nodes: usize) -> Vec<(u64, Fault)> {
    use NodeTrouble::*;
    let mut faults = Vec::new();
    for kind in 0..13 {
        for _ in 0..pick(rng, &[0, 0, 0, 1, 1, 3]) {
            let longest_ms = pick(rng, &[300, 3000, LONGEST_TROUBLE_MS]);
            let for_ms = rng.u64(..longest_ms);
            let fault = match kind {
                0 => Fault::Crash { down_ms: for_ms },
                1 => Fault::CrashOnWrite { down_ms: for_ms / 2 },
                2 => Fault::Stall { for_ms },
                3 => Fault::StoreSlow { for_ms },
                4 => Fault::StoreFails { for_ms },
                5 => Fault::Reconfigure { configuration: rng.usize(..2) },
                6 => Fault::AmExits,
                7 => Fault::AmHangs,
                _ => {
                    let trouble = [Dies, Stops, Restarts, CutOff, Unhealthy][kind - 8];
                    Fault::Node { node: rng.usize(..nodes), trouble, for_ms }
                }
            };
            faults.push((rng.u64(..FAULTS_END_MS), fault));
        }
    }
    faults
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
