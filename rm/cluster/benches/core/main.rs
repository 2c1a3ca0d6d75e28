//! The core alone, with no sockets: `cargo bench -p ryarn-cluster --bench core`.
//!
//! Time passes in virtual seconds. In each, every node heartbeats and every AM calls `allocate`.
//! Only the time inside the core is counted, not that of playing the nodes and AMs.

mod queues;
mod world;

use clap::Parser;

use self::world::World;

/// The binary's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser, Clone)]
pub struct Load {
    #[arg(long, default_value_t = 10_000)]
    nodes: usize,
    /// Leaf queues, under parents of ten children each
    #[arg(long, default_value_t = 1000)]
    queues: usize,
    #[arg(long, default_value_t = 10_000)]
    applications: usize,
    /// The containers that each application keeps
    #[arg(long, default_value_t = 20)]
    containers: usize,
    /// How often each figure is measured. The median counts
    #[arg(long, default_value_t = 9)]
    repeats: usize,
    /// Override a setting, as KEY=VALUE
    #[arg(short = 'D')]
    settings: Vec<String>,
    /// Run only the rows whose name contains this
    row: Option<String>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(skip)]
    is_fair: bool,
}

const DOMINANT: &str = "yarn.scheduler.capacity.resource-calculator=\
    org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
const AT_HEARTBEATS: &str = "ryarn.scheduler.pace=heartbeat";
const PREEMPTION: [&str; 2] =
    ["yarn.resourcemanager.scheduler.monitor.enable=true", "yarn.scheduler.fair.preemption=true"];

type Measure = fn(&Load) -> String;

const ROWS: [(&str, Measure); 11] = [
    ("allocations", rate),
    ("at heartbeats", |load| rate(&load.with(&[AT_HEARTBEATS]))),
    ("by dominant share", |load| rate(&load.with(&[DOMINANT]))),
    ("ten times the nodes", |load| beside(load, Load { nodes: load.nodes * 10, ..load.clone() })),
    ("ten times the queues", |load| {
        beside(load, Load { queues: load.queues * 10, ..load.clone() })
    }),
    ("ten times the applications", |load| {
        beside(load, Load { applications: load.applications * 10, ..load.clone() })
    }),
    ("preemption on", |load| beside(load, load.with(&PREEMPTION))),
    ("full nodes", |load| waiting(load, 0)),
    ("full but for scraps", |load| waiting(load, 1024)),
    ("refresh of 5,000 queues", refresh),
    ("ten million containers", memory),
];

fn main() {
    let load = Load::parse();
    println!("{} nodes, {} queues, {} applications", load.nodes, load.queues, load.applications);
    for (row, measure) in ROWS {
        for (policy, is_fair) in [("capacity", false), ("fair", true)] {
            let name = format!("{policy}, {row}");
            if load.row.as_ref().is_none_or(|wanted| name.contains(wanted)) {
                println!("{name:<38} {}", measure(&Load { is_fair, ..load.clone() }));
            }
        }
    }
}

impl Load {
    fn with(&self, settings: &[&str]) -> Self {
        let mut load = self.clone();
        load.settings.extend(settings.iter().map(ToString::to_string));
        load
    }
}

fn rate(load: &Load) -> String {
    let [each_ns] = in_turns(load, [World::churning(load)], ns_per_allocation);
    format!("{each_ns:.0} ns each, {:.0} a second", 1e9 / each_ns)
}

fn beside(load: &Load, other: Load) -> String {
    let worlds = [load, &other].map(World::churning);
    let [plain_ns, other_ns] = in_turns(load, worlds, ns_per_allocation);
    format!("{other_ns:.0} ns each against {plain_ns:.0}: {:.2} times", other_ns / plain_ns)
}

/// A heartbeat while every application waits for what cannot be placed, and while none does.
fn waiting(load: &Load, spare_mb: i64) -> String {
    let worlds = [0, 5].map(|waiting| World::full(load, spare_mb, waiting));
    let [calm_ns, waiting_ns] = in_turns(load, worlds, |world| {
        let tally = world.second();
        assert_eq!(tally.granted, 0, "something could be placed");
        tally.in_heartbeats.as_nanos() as f64 / load.nodes as f64
    });
    let ratio = waiting_ns / calm_ns;
    format!(
        "{waiting_ns:.0} ns a heartbeat against {calm_ns:.0} with none waiting: {ratio:.2} times"
    )
}

/// How long the loop does nothing else.
fn refresh(load: &Load) -> String {
    let load = Load { queues: 5000, ..load.clone() };
    let mut world = World::churning(&load);
    let mut times_ms: Vec<_> = (0..5).map(|_| world.refresh(&load).as_secs_f64() * 1e3).collect();
    format!("{:.1} ms", median(&mut times_ms))
}

fn memory(load: &Load) -> String {
    let (mut world, mut granted) = (World::churning(load), 0);
    let [early_mb, late_mb] = [2_000_000, 10_000_000].map(|until| {
        while granted < until {
            granted += world.second().granted;
        }
        resident_mb()
    });
    format!("{late_mb} MB resident, against {early_mb} MB after two million")
}

fn ns_per_allocation(world: &mut World) -> f64 {
    // Containers live for two or three seconds, so single seconds differ.
    let (mut in_core_ns, mut granted, mut ended) = (0, 0, 0);
    for tally in (0..3).map(|_| world.second()) {
        in_core_ns += (tally.in_heartbeats + tally.in_other_calls).as_nanos();
        (granted, ended) = (granted + tally.granted, ended + tally.ended);
    }
    assert!(granted > 0 && ended > granted / 2, "the load did not churn");
    in_core_ns as f64 / granted as f64
}

/// The median of each world's measures. They take turns, so that the machine's noise falls on all.
fn in_turns<const N: usize>(
    load: &Load,
    mut worlds: [World; N],
    measure: impl Fn(&mut World) -> f64,
) -> [f64; N] {
    let mut measures = [const { Vec::new() }; N];
    for _ in 0..load.repeats {
        worlds.iter_mut().zip(&mut measures).for_each(|(world, all)| all.push(measure(world)));
    }
    measures.map(|mut all| median(&mut all))
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn resident_mb() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("a size");
    line.trim().trim_end_matches(" kB").parse::<u64>().expect("a number") / 1024
}
