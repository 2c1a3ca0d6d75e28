//! Spark and MapReduce jobs run through restarts, failovers and takeovers, with their containers.

use std::collections::BTreeMap;
use std::mem::swap;

use hadoop_proto::yarn::YarnApplicationStateProto;
use ryarn_rig::{
    Cluster, Implementation, JOB_DEADLINE, Process, ResourceManager, STEP_DEADLINE, Setup, Spark,
    ZooKeeper, is_alive, wait_until,
};

use crate::support::{assert_succeeded, read, running_pids, setup, two_nodes, under_test};

#[test]
fn jobs_run_from_stock_to_ryarn_and_back() {
    let (_zookeeper, setup) = pair("takeover", Implementation::Stock);
    let (mut cluster, mut jobs) = Jobs::start(setup);
    let mut other = ResourceManager::start(cluster.resource_manager.setup().partner(under_test()));
    assert_states(&cluster, ["active", "standby"]);

    cluster.resource_manager.stop();
    fail_over(&mut cluster, &mut other);
    other.restart();
    jobs.assert_intact(&cluster);
    jobs.start_reducer(&cluster);
    jobs.start_shell(&cluster);
    assert_states(&cluster, ["standby", "active"]);

    assert!(cluster.resource_manager.stop().status.success());
    fail_over(&mut cluster, &mut other);
    jobs.assert_intact(&cluster);
    jobs.finish(&cluster);
}

#[test]
#[ignore = "takes two minutes"]
fn jobs_run_through_crashes_from_stock_to_ryarn_and_back_under_curator() {
    let (_zookeeper, mut setup) = pair("takeover-by-crash", Implementation::Stock);
    setup.conf.yarn.set("yarn.resourcemanager.ha.curator-leader-elector.enabled", true);
    through_two_failovers(setup);
}

#[test]
#[ignore = "takes two minutes"]
fn jobs_run_through_failovers() {
    let (_zookeeper, setup) = pair("failover", under_test());
    through_two_failovers(setup);
}

#[test]
#[ignore = "takes a minute"]
fn jobs_run_through_crashes_with_the_embedded_store() {
    let mut setup = setup("restart-embedded");
    setup.recover_from_disk();
    through_two_restarts(setup);
}

#[test]
#[ignore = "takes a minute"]
fn jobs_run_through_crashes_with_zookeepers_store() {
    let mut setup = setup("restart-zookeeper");
    let zookeeper = ZooKeeper::start(&setup.sandbox);
    setup.recover_from(&zookeeper);
    through_two_restarts(setup);
}

fn through_two_restarts(setup: Setup) {
    let (mut cluster, mut jobs) = Jobs::start(setup);
    cluster.resource_manager.restart();
    jobs.assert_intact(&cluster);
    jobs.start_reducer(&cluster);
    cluster.resource_manager.restart();
    jobs.assert_intact(&cluster);
    jobs.finish(&cluster);
}

fn through_two_failovers(setup: Setup) {
    let (mut cluster, mut jobs) = Jobs::start(setup);
    let mut other = ResourceManager::start(cluster.resource_manager.setup().partner(under_test()));
    cluster.resource_manager.kill();
    fail_over(&mut cluster, &mut other);
    other.restart();
    jobs.assert_intact(&cluster);
    jobs.start_reducer(&cluster);
    jobs.start_shell(&cluster);
    cluster.resource_manager.kill();
    fail_over(&mut cluster, &mut other);
    jobs.assert_intact(&cluster);
    jobs.finish(&cluster);
}

fn pair(name: &str, first: Implementation) -> (ZooKeeper, Setup) {
    let mut setup = Setup { implementation: first, ..setup(name) };
    let zookeeper = ZooKeeper::start(&setup.sandbox);
    setup.make_highly_available(&zookeeper);
    (zookeeper, setup)
}

fn fail_over(cluster: &mut Cluster, standby: &mut ResourceManager) {
    standby.wait_until_active();
    swap(&mut cluster.resource_manager, standby);
}

/// What `yarn rmadmin` says of `rm1` and `rm2`.
fn assert_states(cluster: &Cluster, expected: [&str; 2]) {
    let printed = cluster.yarn(&["rmadmin", "-getAllServiceState"]).succeed(STEP_DEADLINE).stdout;
    let states: Vec<_> =
        printed.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(states, expected, "{printed}");
}

/// Jobs whose tasks wait for files, so that they are surely running when something happens.
struct Jobs {
    /// Each job's name and its client.
    clients: Vec<(&'static str, Process)>,
    /// The containers that must last, and their processes.
    containers: BTreeMap<String, Vec<u32>>,
}

impl Jobs {
    fn start(mut setup: Setup) -> (Cluster, Self) {
        let spark = Spark::fetch();
        setup
            .conf
            .yarn
            .set("yarn.scheduler.minimum-allocation-mb", 512)
            .set("yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms", 3000);
        for task in [
            "yarn.app.mapreduce.am.resource.mb",
            "mapreduce.map.memory.mb",
            "mapreduce.reduce.memory.mb",
        ] {
            setup.conf.mapred.set(task, 512);
        }
        setup.conf.mapred.set("yarn.app.mapreduce.am.command-opts", "-Xmx300m");
        let cluster = Cluster::start_for_mapreduce(setup, &two_nodes());
        let sandbox = cluster.sandbox();
        let path = |name| sandbox.path(name).display().to_string();
        sandbox.file("input/first", path("first-map"));
        sandbox.file("input/last", path("last-map"));
        let mut count = cluster.java("ryarn.GatedCount");
        let options = ["--deploy-mode", "cluster", "--name", "sums", "--num-executors", "1"];
        let clients = vec![
            ("gated count", sandbox.spawn("count", count.args([path("input"), path("output")]))),
            (
                "sums",
                spark.submit(
                    &cluster,
                    &options,
                    "ryarn.SumByRemainder",
                    &[&path("sums"), &path("spark")],
                ),
            ),
        ];
        let mut jobs = Self { clients, containers: BTreeMap::new() };
        for gate in ["first-map", "last-map", "spark"] {
            jobs.wait_at(&cluster, gate);
        }
        jobs.note_containers(&cluster, 5);
        (cluster, jobs)
    }

    /// Ends one map, so that this ResourceManager grants the reducer's container.
    fn start_reducer(&mut self, cluster: &Cluster) {
        cluster.sandbox().file("first-map", "");
        let is_new = |id: &String| !self.containers.contains_key(id);
        let has_replaced_it = |ids: &Vec<String>| ids.len() == 5 && ids.iter().any(is_new);
        wait_until("the reducer", || self.listed_containers(cluster), has_replaced_it);
        self.note_containers(cluster, 5);
    }

    /// Starts a job whose records and AM are this ResourceManager's work alone.
    fn start_shell(&mut self, cluster: &Cluster) {
        let body = "touch shell.waiting; until [ -e shell ]; do sleep 0.2; done";
        let task = cluster.sandbox().script("task.sh", body);
        let args = ["-appname", "shell", "-shell_command", task.to_str().unwrap()];
        self.clients.push(("shell", cluster.distributed_shell(&args)));
        self.wait_at(cluster, "shell");
        self.note_containers(cluster, 7);
    }

    fn assert_intact(&mut self, cluster: &Cluster) {
        let observer = cluster.observer();
        for (name, _) in &self.clients {
            let id = observer.wait_for_application_named(name);
            observer.wait_for_application(&id, YarnApplicationStateProto::Running);
        }
        let are_all = |ids: &Vec<String>| ids.iter().eq(self.containers.keys());
        wait_until("the same containers", || self.listed_containers(cluster), are_all);
        for (id, pids) in &self.containers {
            assert!(pids.iter().any(|&pid| is_alive(pid)), "{id} has died");
        }
    }

    fn finish(mut self, cluster: &Cluster) {
        let sandbox = cluster.sandbox();
        for gate in ["last-map", "spark", "shell"] {
            sandbox.file(gate, "");
        }
        for (_, client) in &mut self.clients {
            client.succeed(JOB_DEADLINE);
        }
        assert_eq!(read(sandbox.path("output/part-r-00000")), "passed\t2\n");
        assert_eq!(read(sandbox.path("sums")), "0 166833\n1 167167\n2 166500\n");
        for (name, _) in &self.clients {
            let attempt = assert_succeeded(cluster, name).current_application_attempt_id;
            assert_eq!(attempt.unwrap().attempt_id(), 1, "{name}");
        }
    }

    fn wait_at(&mut self, cluster: &Cluster, gate: &str) {
        let file = cluster.sandbox().path(&format!("{gate}.waiting"));
        ryarn_rig::wait_up_to(JOB_DEADLINE, &format!("a task at {gate}"), || {
            self.clients.iter_mut().for_each(|(_, client)| client.assert_running());
            file.exists().then_some(()).ok_or_else(|| "none".to_owned())
        });
    }

    fn note_containers(&mut self, cluster: &Cluster, count: usize) {
        let listed = || self.listed_containers(cluster);
        let ids = wait_until(&format!("{count} containers"), listed, |ids| ids.len() == count);
        self.containers =
            ids.into_iter().map(|id| (id.clone(), running_pids(cluster, &id))).collect();
    }

    fn listed_containers(&self, cluster: &Cluster) -> Vec<String> {
        let observer = cluster.observer();
        let attempts = observer
            .applications()
            .into_iter()
            .filter_map(|report| report.current_application_attempt_id);
        let containers = attempts.flat_map(|attempt| observer.containers(attempt));
        let mut ids: Vec<_> =
            containers.map(|report| report.container_id.unwrap().to_string()).collect();
        ids.sort();
        ids
    }
}
