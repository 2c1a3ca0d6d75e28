//! Unmodified jobs run to success, with the right output, and give everything back.

use hadoop_proto::yarn::LogAggregationStatusProto;
use ryarn_rig::{Cluster, JOB_DEADLINE, STEP_DEADLINE, Spark, listening_addresses};
use ryarn_rig::{wait_until, wait_up_to};

use crate::support::{assert_succeeded, file_names, read, setup, two_nodes};

#[test]
fn distributed_shell_runs_on_both_nodes_and_its_logs_are_aggregated() {
    let mut setup = setup("distributed-shell");
    setup.conf.yarn.set("yarn.log-aggregation-enable", true);
    let cluster = Cluster::start(setup, &two_nodes());
    let sandbox = cluster.sandbox();
    // Each task waits for the others. With the AM they take more than one node has.
    let task = sandbox.script(
        "task.sh",
        r#"echo "$NM_HOST:$NM_PORT" > "nodes/$CONTAINER_ID"
           until [ "$(ls nodes | wc -l)" -ge 4 ]; do sleep 0.1; done
           echo "hello from $CONTAINER_ID""#,
    );
    let results = sandbox.dir("nodes");

    let args =
        ["-appname", "hello", "-num_containers", "4", "-shell_command", task.to_str().unwrap()];
    cluster.distributed_shell(&args).succeed(JOB_DEADLINE);

    let report = assert_succeeded(&cluster, "hello");
    let containers = file_names(&results);
    assert_eq!(containers.len(), 4);
    let hosts: Vec<String> = containers.iter().map(|name| read(results.join(name))).collect();
    for node in &cluster.nodes {
        assert!(
            hosts.contains(&format!("{}\n", node.id())),
            "nothing ran on {}: {hosts:?}",
            node.id()
        );
    }

    let (observer, id) = (cluster.observer(), report.application_id.unwrap().to_string());
    wait_until(
        "log aggregation to succeed",
        || observer.application(&id).log_aggregation_status(),
        |status| *status == LogAggregationStatusProto::LogSucceeded,
    );
    let logs = cluster.yarn(&["logs", "-applicationId", &id]).succeed(STEP_DEADLINE).stdout;
    for container in containers {
        assert!(logs.contains(&format!("hello from {container}")), "{logs}");
    }
}

#[test]
fn mapreduce_counts_words() {
    let cluster = Cluster::start_for_mapreduce(setup("mapreduce"), &two_nodes());
    let sandbox = cluster.sandbox();
    sandbox.file("input/one.txt", "red fish blue fish\n");
    sandbox.file("input/two.txt", "one fish\nred boat\n");
    let [input, output] = ["input", "output"].map(|name| sandbox.path(name));

    let args = ["-Dmapreduce.job.reduces=1", input.to_str().unwrap(), output.to_str().unwrap()];
    let mut job = cluster.mapreduce_example("wordcount", &args);
    // By the time tasks run, the shuffle service and the AM's three servers are listening.
    wait_until(
        "the first task",
        || {
            job.assert_running();
            job.log()
        },
        |log| log.contains("map 0%"),
    );
    for address in sandbox.pids().into_iter().flat_map(listening_addresses) {
        assert!(address.ip().is_loopback(), "the test cluster listens on {address}");
    }
    let ui = tracking_url(&cluster, "word count");
    assert!(page(&ui).contains("word count"));
    assert!(page(&format!("{ui}ws/v1/mapreduce/info")).contains(r#""name":"word count""#));
    job.succeed(JOB_DEADLINE);

    assert_eq!(read(output.join("part-r-00000")), "blue\t1\nboat\t1\nfish\t3\none\t1\nred\t2\n");
    assert_eq!(assert_succeeded(&cluster, "word count").application_type(), "MAPREDUCE");
}

#[test]
fn spark_sums_in_client_and_cluster_mode() {
    let spark = Spark::fetch();
    let cluster = Cluster::start(setup("spark"), &two_nodes());
    for mode in ["client", "cluster"] {
        let output = cluster.sandbox().path(&format!("sums-{mode}.txt"));
        let options = format!(
            "--deploy-mode {mode} --name {mode} --num-executors 2 --conf spark.ui.enabled=true \
             --conf spark.ui.port=0"
        );
        let options: Vec<_> = options.split(' ').collect();
        let gate = cluster.sandbox().path(&format!("gate-{mode}"));
        let args = [&output, &gate].map(|path| path.to_str().unwrap());
        let mut job = spark.submit(&cluster, &options, "ryarn.SumByRemainder", &args);
        let has_tasks = || {
            job.assert_running();
            gate.with_extension("waiting").exists().then_some(()).ok_or("none".to_owned())
        };
        wait_up_to(JOB_DEADLINE, "a task", has_tasks);
        assert_spark_ui_answers(&cluster, mode);
        std::fs::write(&gate, "").unwrap();
        job.succeed(JOB_DEADLINE);

        assert_eq!(read(output), "0 166833\n1 167167\n2 166500\n", "in {mode} mode");
        let report = assert_succeeded(&cluster, mode);
        assert_eq!(report.application_type(), "SPARK");
        assert_eq!(report.current_application_attempt_id.unwrap().attempt_id(), 1);
    }
}

/// Its first page is a redirect, and its links must lead back through the proxy.
fn assert_spark_ui_answers(cluster: &Cluster, name: &str) {
    let ui = tracking_url(cluster, name);
    let base = &ui[ui.find("/proxy/").unwrap()..];
    let jobs = page(&ui);
    assert!(
        jobs.contains("Active Jobs") && jobs.contains(&format!("{base}static/webui.css")),
        "{jobs}"
    );
    assert!(page(&format!("{ui}static/webui.css")).contains("navbar"));
    assert!(page(&format!("{ui}stages/stage?id=0&attempt=0")).contains("Details for Stage 0"));
    assert!(page(&format!("{ui}api/v1/applications")).contains(&format!(r#""name" : "{name}""#)));
}

fn tracking_url(cluster: &Cluster, name: &str) -> String {
    let observer = cluster.observer();
    observer.application(&observer.wait_for_application_named(name)).tracking_url().to_owned()
}

/// The body of a GET that must succeed without a redirect.
#[track_caller]
fn page(url: &str) -> String {
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
    let agent = ureq::Agent::from(config.timeout_global(Some(STEP_DEADLINE)).build());
    let mut response = agent.get(url).call().unwrap_or_else(|error| panic!("{url}: {error}"));
    assert_eq!(response.status(), 200, "{url}: {:?}", response.headers());
    response.body_mut().read_to_string().unwrap()
}
