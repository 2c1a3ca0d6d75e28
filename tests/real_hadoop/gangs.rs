//! Unmodified DistributedShell as a gang.

use std::path::Path;

use ryarn_rig::{Cluster, JOB_DEADLINE, wait_up_to};

use crate::support::{assert_succeeded, file_names, setup, two_nodes};

#[test]
#[ignore = "long: four jobs"]
fn two_gangs_run_one_after_the_other_and_clients_print_why_others_fail() {
    let mut setup = setup("gangs");
    setup.conf.yarn.set("yarn.nodemanager.resource.memory-mb", 4096);
    setup.conf.capacity.set("yarn.scheduler.capacity.maximum-am-resource-percent", 1);
    let cluster = Cluster::start(setup, &two_nodes());
    let (sandbox, observer) = (cluster.sandbox(), cluster.observer());
    let task = sandbox.script(
        "task.sh",
        r#"touch "$1/$CONTAINER_ID"
           until [ -e "$1.released" ]; do sleep 0.1; done"#,
    );
    let job = |name: &str, tags: &str, containers: &str| {
        let work = ["-shell_command", task.to_str().unwrap(), "-shell_args", name];
        let terms = ["-appname", name, "-application_tags", tags, "-num_containers", containers];
        cluster.distributed_shell(&[&terms[..], &work].concat())
    };
    let [first_tasks, second_tasks] = ["first", "second"].map(|name| sandbox.dir(name));

    // Beside the two AMs there is room for six tasks.
    let mut first = job("first", "gang", "4");
    wait_for_tasks(&first_tasks, 4);
    let mut second = job("second", "Gang=4", "4");
    let id = observer.wait_for_application_named("second");
    wait_up_to(JOB_DEADLINE, "the second gang to gather", || {
        let why = observer.application(&id).diagnostics().to_owned();
        why.contains("Held for it: 2 containers").then_some(()).ok_or(why)
    });

    let outcome = job("malformed", "gang=all", "1").wait(JOB_DEADLINE);
    let words = "the tag \"gang=all\" gives neither";
    assert!(!outcome.status.success() && outcome.stderr.contains(words), "{outcome:?}");
    assert_eq!(file_names(&second_tasks), [""; 0]);

    sandbox.file("first.released", "");
    wait_for_tasks(&second_tasks, 4);
    sandbox.file("second.released", "");
    first.succeed(JOB_DEADLINE);
    second.succeed(JOB_DEADLINE);
    assert_succeeded(&cluster, "second");

    let outcome = job("huge", "gang,gang.timeout=5s", "9").wait(JOB_DEADLINE);
    let words =
        "its gang of 9 containers did not start within 5 s (the tag gang.timeout): it cannot fit";
    assert!(!outcome.status.success() && outcome.stderr.contains(words), "{outcome:?}");
    observer.wait_until_idle();
}

#[track_caller]
fn wait_for_tasks(dir: &Path, count: usize) {
    wait_up_to(JOB_DEADLINE, "a gang's tasks to run", || {
        let running = file_names(dir);
        (running.len() == count).then_some(()).ok_or(format!("{running:?}"))
    });
}
