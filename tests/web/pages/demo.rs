//! `ryarn demo --keep-running`.

use std::process::Command;

use ryarn_peers::http::Http;
use ryarn_rig::{Sandbox, listening_addresses, wait_for, wait_until};

#[test]
fn the_demo_keeps_a_busy_cluster_until_it_is_stopped() {
    let sandbox = Sandbox::new("demo-lively");
    let mut command = Command::new(env!("CARGO_BIN_EXE_ryarn"));
    command.args(["demo", "--keep-running"]).env("TMPDIR", sandbox.dir("tmp"));
    let mut demo = sandbox.spawn("demo", &mut command);
    let address = wait_for("the UI's address", || {
        let output = demo.output();
        let url = output.split_once("http://").and_then(|(_, rest)| rest.split_once("/cluster"));
        url.map(|(address, _)| address.parse().unwrap()).ok_or(output.clone())
    });
    let http = Http::new(address);
    for (path, words) in [
        ("/cluster/nodes/RUNNING", "80 nodes in 5 racks"),
        ("/cluster/apps/RUNNING?queue=root.analytics", "train-ranker 1"),
        ("/cluster", "the queue root.production.streaming uses"),
    ] {
        wait_until(words, || http.get(path).body, |page| page.contains(words));
    }
    assert!(listening_addresses(demo.pid()).iter().all(|address| address.ip().is_loopback()));
    let outcome = demo.terminate();
    assert_eq!((outcome.status.code(), &*outcome.stderr), (Some(143), ""));
    assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
}
