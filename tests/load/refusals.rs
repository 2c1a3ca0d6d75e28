//! Runs that do not begin.

use ryarn_rig::{Observer, ResourceManager};

use crate::support::{Load, setup};

#[track_caller]
fn assert_refused(mut load: Load, cause: &str) {
    let outcome = load.wait();
    assert_eq!(outcome.status.code(), Some(1), "{outcome:#?}");
    assert!(outcome.stderr.contains(cause), "{outcome:#?}");
}

#[test]
fn a_cluster_with_nodes_is_refused_unless_that_is_allowed() {
    let setup = setup("load-occupied");
    let manager = ResourceManager::start(setup.clone());
    let holding = "--containers 4 --lifetime forever";
    let mut first = Load::start(&setup, &format!("--nodes 3 {holding} --duration 1h"));
    first.wait_until_holding(4);

    assert_refused(Load::start(&setup, "--nodes 2"), "already has active nodes");
    let observer = Observer::connect(manager.addresses().client);
    let (nodes, applications) = (observer.nodes(), observer.applications());
    assert_eq!((nodes.len(), applications.len()), (3, 1));

    let job = "--nodes 2 --kind mapreduce --maps 20 --reduces 0 --replicas 0 --task-time 1ms";
    let allowed = format!("{job} --allow-existing-nodes");
    let report = Load::start(&setup, &allowed).succeed();
    assert_eq!(report["totals"]["completions"], 20);
    let managed = Load::start(&setup, &format!("{allowed} --managed"));
    assert_refused(managed, "use unmanaged ones");

    // The nodes that were there were neither replaced nor unregistered.
    first.process.terminate();
    let report = first.report();
    assert_eq!(report["totals"]["lost"], 0);
    assert_eq!(report["window"]["node_resyncs"], 0);
}

#[test]
fn bad_input_is_named_before_anything_is_called() {
    // No ResourceManager runs on this setup's ports.
    let setup = setup("load-bad-input");
    setup.conf.write(&setup.conf_dir());
    let file = |name, text| setup.sandbox.file(name, text);
    file("bad.toml", "nodes = 2\n\n[[apps]]\ncontianers = 3\n");
    file("bad.json", "{\"num.nodes\": 2}\n{\n\"job.start.ms\": \"soon\"}");
    for (arguments, cause) in [
        ("bad.toml", "bad.toml:4: unknown field `contianers`"),
        ("bad.json", "bad.json:3: \"soon\" is not a whole number"),
        ("stedy", "stedy is neither a preset"),
        ("--html missing/report.html", "cannot write missing/"),
        ("--reboot-every 1s --managed", "managed AMs would be lost"),
        ("--reboot-every 1s --nodes 20", "up to 30 of the 20 nodes would be away"),
        ("steady", "cannot ask the ResourceManager at 127.0.0.1:"),
    ] {
        assert_refused(Load::start(&setup, arguments), cause);
    }
    assert!(!setup.sandbox.path("report.json").exists());
}
