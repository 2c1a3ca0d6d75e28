//! A real job with a deadline, on a cluster that is full of best-effort work.

use ryarn_rig::{Cluster, JOB_DEADLINE, Setup, Spark, wait_until};

use crate::support::{FOREVER, read, setup, two_nodes};

const DEADLINE_S: i64 = 300;

fn with_agreements(name: &str) -> Setup {
    let mut setup = setup(name);
    for (key, value) in [
        ("yarn.nodemanager.resource.memory-mb", "2048"),
        ("ryarn.scheduler.promise-grace-ms", "3000"),
        ("ryarn.sla.enabled", "true"),
        ("ryarn.sla.node-types", "own"),
        ("ryarn.sla.node-type.own.price-per-hour", "1.20"),
        ("ryarn.sla.job-kinds", "report"),
        ("ryarn.sla.job-kind.report.run-time", "4m"),
    ] {
        setup.conf.yarn.set(key, value);
    }
    setup
}

#[test]
#[ignore = "long: left out to keep CI short"]
fn a_feasible_deadline_is_met_and_others_are_refused_with_a_reason() {
    let cluster = Cluster::start(with_agreements("sla"), &two_nodes());
    let observer = cluster.observer();
    let filler = ["-appname", "filler", "-num_containers", "50", "-shell_command", FOREVER];
    let _filler = cluster.distributed_shell(&filler);
    observer.wait_for_application_named("filler");
    let used_mb = || observer.queue("default").queue_statistics.unwrap().allocated_memory_mb();
    wait_until("a full cluster", used_mb, |&mb| mb == 4096);

    let job = |name: &str, terms: &str| {
        let tags = format!("SLA.Kind=Report,{terms}");
        cluster.distributed_shell(&[
            "-appname",
            name,
            "-application_tags",
            &tags,
            "-shell_command",
            "true",
        ])
    };
    for (terms, words) in [
        ("sla.deadline=1m", "cannot be met. Feasible now: done by"),
        ("sla.deadline=soon", "the deadline \"soon\" is not a time of day"),
    ] {
        let outcome = job("refused", terms).wait(JOB_DEADLINE);
        assert!(!outcome.status.success() && outcome.stderr.contains(words), "{outcome:?}");
    }

    job("promised", &format!("sla.deadline={DEADLINE_S}s,sla.budget=$0.10")).succeed(JOB_DEADLINE);
    let report = observer.application(&observer.wait_for_application_named("promised"));
    assert!(report.finish_time() <= report.start_time() + 1000 * DEADLINE_S, "{report:?}");
    wait_until("best-effort work to have the room again", used_mb, |&mb| mb >= 3072);
    let filler = observer.application(&observer.wait_for_application_named("filler"));
    assert!(filler.app_resource_usage.unwrap().preempted_memory_seconds() > 0);
}

#[test]
#[ignore = "it takes a minute"]
fn spark_and_mapreduce_give_their_terms_as_tags() {
    let (spark, mut setup) = (Spark::fetch(), with_agreements("sla-clients"));
    setup.conf.yarn.remove("yarn.nodemanager.resource.memory-mb");
    let cluster = Cluster::start_for_mapreduce(setup, &two_nodes());
    let sandbox = cluster.sandbox();
    let tags = "sla.kind=report,sla.deadline=10m,sla.budget=5";
    sandbox.file("input/one.txt", "red fish\n");
    sandbox.file("job/released", "");
    sandbox.dir("job/busy");
    let paths = ["input", "output", "job"].map(|name| sandbox.path(name));
    let [input, output, job] = paths.each_ref().map(|path| path.to_str().unwrap());

    let option = format!("-Dmapreduce.job.tags={tags}");
    cluster.mapreduce_example("wordcount", &[&option, input, output]).succeed(JOB_DEADLINE);
    let options = ["--num-executors", "1", "--conf", &format!("spark.yarn.tags={tags}")];
    spark.submit(&cluster, &options, "ryarn.SumWhenReleased", &[job]).succeed(JOB_DEADLINE);
    assert_eq!(read(sandbox.path("job/sum")), "21");
    let log = cluster.resource_manager.log();
    assert_eq!(log.matches("is promised by").count(), 2, "{log}");
}
