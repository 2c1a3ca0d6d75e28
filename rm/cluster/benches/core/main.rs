//! The core alone, with no sockets: `cargo bench -p ryarn-cluster --bench core`.
//!
//! Time passes in virtual seconds. In each, every node heartbeats and every AM calls `allocate`.
//! Only the time inside the core is counted, not that of playing the nodes and AMs.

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
    /// Virtual seconds measured, after as many of warm-up
    #[arg(long, default_value_t = 15)]
    seconds: usize,
    /// Override a setting, as KEY=VALUE
    #[arg(short = 'D')]
    settings: Vec<String>,
    /// Run only the cases whose name contains this
    case: Option<String>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

const DOMINANT: &str = "yarn.scheduler.capacity.resource-calculator=\
    org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
const AT_HEARTBEATS: &str = "ryarn.scheduler.pace=heartbeat";

const FAIR: &str = "yarn.resourcemanager.scheduler.class=\
    org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";

const CASES: [(&str, &[&str]); 4] = [
    ("capacity, early offers", &[]),
    ("capacity, at heartbeats", &[AT_HEARTBEATS]),
    ("capacity, dominant calculator", &[DOMINANT]),
    ("fair, early offers", &[FAIR, "yarn.scheduler.fair.assignmultiple=true"]),
];

fn main() {
    let load = Load::parse();
    println!("{} nodes, {} queues, {} applications", load.nodes, load.queues, load.applications);
    println!("{:<32} {:>12} {:>14} {:>14}", "", "allocations", "ns each", "per second");
    for (name, settings) in CASES {
        if load.case.as_ref().is_some_and(|case| !name.contains(case)) {
            continue;
        }
        let mut load = load.clone();
        load.settings.extend(settings.iter().map(ToString::to_string));
        let mut world = World::new(&load);
        world.run(load.seconds);
        let tally = world.run(load.seconds);
        assert!(
            tally.granted > 0 && tally.ended > tally.granted / 2,
            "the load did not churn: {tally:?}"
        );
        let seconds = tally.in_core.as_secs_f64();
        let (each, rate) = (seconds * 1e9 / tally.granted as f64, tally.granted as f64 / seconds);
        println!("{name:<32} {:>12} {each:>14.0} {rate:>14.0}", tally.granted);
    }
}
