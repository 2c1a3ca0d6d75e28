//! A busy cluster whose nodes reboot, whose queues are refreshed and whose HTTP port is polled.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hadoop_proto::Method;
use hadoop_proto::methods::{RefreshNodes, RefreshQueues};
use hadoop_proto::yarn::NodeStateProto::{NsLost, NsShutdown};
use ryarn_peers::http::Http;
use ryarn_rig::{Implementation, Observer, ResourceManager, Rpc, Setup};
use ryarn_rig::{memory_mb, open_files};

use crate::support::{Load, RYARN, count, setup_of};

const POLLED: [&str; 9] = [
    "/ws/v1/cluster/apps",
    "/ws/v1/cluster/apps?states=RUNNING",
    "/ws/v1/cluster/nodes",
    "/ws/v1/cluster/scheduler",
    "/ws/v1/cluster/metrics",
    "/ws/v1/cluster/scheduler/activities",
    "/metrics",
    "/jmx",
    "/cluster",
];
/// By how much the last fifth of a run may lie above the second.
const TOLERANCE: f64 = 0.1;

struct Soak {
    nodes: u32,
    /// Of nodes and AMs alike. The other times are multiples of it.
    beat: Duration,
    time: Duration,
}

/// What the ResourceManager's process holds at one moment.
struct Holdings {
    resident_mb: f64,
    open_files: f64,
}

#[test]
fn a_short_soak_ends_with_a_clean_audit() {
    Soak { nodes: 40, beat: Duration::from_millis(200), time: Duration::from_secs(15) }.run();
}

#[test]
#[ignore = "takes half an hour"]
fn half_an_hour_ends_with_a_clean_audit_and_flat_memory() {
    let soak = Soak { nodes: 1000, beat: Duration::from_secs(1), time: Duration::from_secs(1800) };
    let samples = soak.run();
    let by_fifths = |get: fn(&Holdings) -> f64| -> Vec<f64> {
        let mean = |part: &[Holdings]| part.iter().map(get).sum::<f64>() / part.len() as f64;
        samples.chunks(samples.len().div_ceil(5)).map(mean).collect()
    };
    let (memory, files) = (by_fifths(|it| it.resident_mb), by_fifths(|it| it.open_files));
    println!("by fifths of the run: {memory:.1?} MB resident, {files:.0?} open files");
    for fifths in [memory, files] {
        assert!(fifths[4] <= fifths[1] * (1.0 + TOLERANCE), "{fifths:?}");
    }
}

impl Soak {
    fn run(&self) -> Vec<Holdings> {
        let mut setup = self.setup();
        let manager = ResourceManager::start(setup.clone());
        setup.sandbox.file("soak.toml", self.workload());
        let beat_ms = self.beat.as_millis();
        let reboots = format!("--reboot-every {beat_ms}ms --reboot-time {}ms", 20 * beat_ms);
        let mut load = Load::start_as_written(&setup, &format!("soak.toml --audit {reboots}"));
        load.wait_until_running();

        let observer = Observer::connect(setup.addresses.client);
        let http = Http::new(setup.addresses.web);
        let admin = Rpc::simple(setup.addresses.admin, RefreshQueues::PROTOCOL, "yarn");
        let (began, mut samples, mut node_states) = (Instant::now(), Vec::new(), BTreeSet::new());
        while began.elapsed() < self.time {
            load.process.assert_running();
            let round = samples.len();
            if round % 15 == 0 {
                set_queues(&mut setup, round / 15 + 1);
                setup.conf.write(&setup.conf_dir());
                admin.call::<RefreshQueues>(&Default::default()).unwrap();
                admin.call::<RefreshNodes>(&Default::default()).unwrap();
            }
            POLLED.iter().for_each(|path| drop(http.get(path).expect(200)));
            node_states.extend(observer.nodes().iter().map(|node| node.node_state()));
            samples.push(Holdings {
                resident_mb: memory_mb(manager.pid(), "VmRSS"),
                open_files: open_files(manager.pid()) as f64,
            });
            sleep(self.beat);
        }

        load.process.terminate();
        let report = load.report();
        let (totals, reboots) = (&report["totals"], count(&report["window"]["node_reboots"]));
        println!("{} rounds of polls, {reboots} reboots: {totals}", samples.len());
        for faults in ["violations", "failures"] {
            assert_eq!(report[faults].as_array().unwrap().len(), 0, "{:#}", report[faults]);
        }
        assert_eq!(report["applications_left"], 0);
        assert!(reboots > 0 && node_states.is_superset(&[NsLost, NsShutdown].into()));
        assert!(count(&totals["lost"]) > 0 && count(&totals["applications_finished"]) > 0);
        observer.wait_until_idle();
        let metrics = &http.json("/ws/v1/cluster/metrics")["clusterMetrics"];
        assert_eq!(metrics["appsSubmitted"], totals["applications_submitted"], "{metrics:#}");
        assert_eq!([&metrics["activeNodes"], &metrics["totalMB"]], [0, 0], "{metrics:#}");
        let log = manager.log();
        assert_eq!(log.lines().find(|it| it.contains(" ERROR ") || it.contains("panicked")), None);
        samples
    }

    /// With a store, preemption, and an expiry that half of the silent nodes reach.
    fn setup(&self) -> Setup {
        let mut setup = setup_of("load-soak", Implementation::Ryarn(RYARN.into()));
        let beat_ms = self.beat.as_millis();
        let preemption = "yarn.resourcemanager.monitor.capacity.preemption";
        (setup.conf.yarn)
            .set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", beat_ms)
            .set("yarn.nm.liveness-monitor.expiry-interval-ms", 10 * beat_ms)
            .set("yarn.resourcemanager.scheduler.monitor.enable", true)
            .set(&format!("{preemption}.monitoring_interval"), beat_ms)
            .set(&format!("{preemption}.max_wait_before_kill"), 2 * beat_ms);
        setup.recover_from_disk();
        set_queues(&mut setup, 0);
        setup
    }

    /// The churning AMs want a third more than there is. Four short jobs arrive in each beat.
    fn workload(&self) -> String {
        let (nodes, beat_ms) = (self.nodes, self.beat.as_millis());
        let beats = 2 * self.time.as_millis() / beat_ms;
        // Real submissions are larger still. With bare ones the store's buffer would first fill,
        // and be flushed, late in the run, which looks like growth.
        let name = "n".repeat(1000);
        let tags: Vec<_> = (0..10).map(|tag| tag.to_string().repeat(100)).collect();
        format!(
            r#"
            nodes = {nodes}
            node-memory-mb = 16384
            poll = "{beat_ms}ms"
            duration = "2h"

            [[apps]]
            count = {churning}
            containers = 220
            lifetime = "{lifetime_ms}ms"
            queues = ["root.red", "root.blue"]
            users = ["etl", "reports", "models"]

            [[apps]]
            kind = "mapreduce"
            name = "{name}"
            tags = {tags:?}
            count = {jobs}
            spread = "{spread_ms}ms"
            maps = 4
            reduces = 1
            task-time = "{beat_ms}ms"
            queues = ["root.short"]
            "#,
            churning = nodes / 10,
            lifetime_ms = 30 * beat_ms,
            jobs = 4 * beats,
            spread_ms = beats * beat_ms,
        )
    }
}

/// Each revision swaps two shares, adds a stopped queue, and removes the one before.
fn set_queues(setup: &mut Setup, revision: usize) {
    let (red, blue) = if revision.is_multiple_of(2) { (55, 15) } else { (15, 55) };
    setup.conf.capacity = Default::default();
    for (key, value) in [
        ("root.queues", format!("red,blue,short,spare{revision}")),
        ("root.red.capacity", red.to_string()),
        ("root.blue.capacity", blue.to_string()),
        ("root.short.capacity", "30".into()),
        (&format!("root.spare{revision}.capacity"), "0".into()),
        (&format!("root.spare{revision}.state"), "STOPPED".into()),
        ("user-limit-factor", "-1".into()),
        ("maximum-am-resource-percent", "1".into()),
    ] {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.{key}"), value);
    }
}
