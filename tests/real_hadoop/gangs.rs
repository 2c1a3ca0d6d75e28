//! Unmodified DistributedShell, MapReduce and Spark as gangs.

use std::path::Path;

use ryarn_rig::{Cluster, JOB_DEADLINE, Spark, wait_up_to};

use crate::support::{assert_succeeded, file_names, read, setup, two_nodes};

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

#[test]
#[ignore = "long: three jobs"]
fn mapreduce_and_spark_are_gangs_by_their_tags() {
    let spark = Spark::fetch();
    let cluster = Cluster::start_for_mapreduce(setup("gang-engines"), &two_nodes());
    let sandbox = cluster.sandbox();
    for name in ["input/one.txt", "input/two.txt", "job/released"] {
        sandbox.file(name, "red fish\n");
    }
    sandbox.dir("job/busy");
    let paths = ["input", "output", "unused", "job"].map(|name| sandbox.path(name));
    let [input, output, unused, job] = paths.each_ref().map(|path| path.to_str().unwrap());
    let count_words = |tags: &str, output: &str| {
        let option = format!("-Dmapreduce.job.tags={tags}");
        cluster.mapreduce_example("wordcount", &[&option, input, output]).wait(JOB_DEADLINE)
    };

    let outcome = count_words("gang=2", output);
    assert!(outcome.status.success(), "{outcome:?}");
    // It has only two maps to ask for.
    let outcome = count_words("gang=3,gang.timeout=10s", unused);
    assert!(!outcome.status.success() && outcome.stderr.contains("did not start"), "{outcome:?}");
    let options = ["--num-executors", "2", "--conf", "spark.yarn.tags=gang=2,gang.timeout=10m"];
    spark.submit(&cluster, &options, "ryarn.SumWhenReleased", &[job]).succeed(JOB_DEADLINE);
    assert_eq!(read(sandbox.path("job/sum")), "21");
    cluster.observer().wait_until_idle();
}

#[track_caller]
fn wait_for_tasks(dir: &Path, count: usize) {
    wait_up_to(JOB_DEADLINE, "a gang's tasks to run", || {
        let running = file_names(dir);
        (running.len() == count).then_some(()).ok_or(format!("{running:?}"))
    });
}
