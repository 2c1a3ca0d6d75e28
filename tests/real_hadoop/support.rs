//! What the tests of this binary share.

use std::fs;
use std::path::Path;

use hadoop_proto::yarn::{
    ApplicationReportProto, FinalApplicationStatusProto, YarnApplicationStateProto,
};
use ryarn_rig::{
    Cluster, Implementation, NodeSetup, Sandbox, Setup, files_under, is_alive, wait_until,
};

/// The command of a container that runs until it is killed.
pub const FOREVER: &str = "sleep 3600";

pub fn under_test() -> Implementation {
    Implementation::from_env(env!("CARGO_BIN_EXE_ryarn"))
}

pub fn setup(name: &str) -> Setup {
    setup_in(&Sandbox::exclusive(name), under_test())
}

/// With the Hadoop release that is being tried.
pub fn setup_in(sandbox: &Sandbox, implementation: Implementation) -> Setup {
    let mut setup = Setup::new(sandbox, implementation);
    if let Ok(version) = std::env::var("RYARN_TEST_HADOOP") {
        setup.hadoop_version = version;
    }
    setup
}

pub fn two_nodes() -> [NodeSetup; 2] {
    Default::default()
}

/// Checks that the ResourceManager saw the application succeed, and got all its resources back.
#[track_caller]
pub fn assert_succeeded(cluster: &Cluster, name: &str) -> ApplicationReportProto {
    let observer = cluster.observer();
    let id = observer.wait_for_application_named(name);
    let report = observer.wait_for_application(&id, YarnApplicationStateProto::Finished);
    let status = report.final_application_status();
    assert_eq!(status, FinalApplicationStatusProto::AppSucceeded, "{report:?}");
    observer.wait_until_idle();
    report
}

/// Waits until a container has processes, and returns them.
#[track_caller]
pub fn running_pids(cluster: &Cluster, container: &str) -> Vec<u32> {
    wait_until(
        &format!("{container} to run"),
        || cluster.container_pids(container),
        |pids| !pids.is_empty(),
    )
}

#[track_caller]
pub fn wait_until_dead(pids: &[u32]) {
    let alive = || pids.iter().filter(|&&pid| is_alive(pid)).collect::<Vec<_>>();
    wait_until("the container's processes to end", alive, Vec::is_empty);
}

/// The names of the files in a directory, sorted.
pub fn file_names(dir: &Path) -> Vec<String> {
    let name = |path: &std::path::PathBuf| path.file_name().unwrap().to_str().unwrap().to_owned();
    files_under(dir).iter().map(name).collect()
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
