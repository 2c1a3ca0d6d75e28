//! Flink and Tez, whose AMs are neither MapReduce's nor Spark's.

use hadoop_proto::yarn::YarnApplicationStateProto::Finished;
use ryarn_rig::{Cluster, Flink, JOB_DEADLINE, NodeSetup, Tez, files_under, wait_up_to};

use crate::support::{assert_succeeded, read, setup};

#[test]
#[ignore = "long: fetches Flink, and takes a minute"]
fn flink_sums() {
    let flink = Flink::fetch();
    let cluster = Cluster::start_for_mapreduce(setup("flink"), &[NodeSetup::default()]);
    let output = cluster.sandbox().path("sums");
    let args = [&*format!("file://{}", output.display())];
    flink.submit(&cluster, "sums", "ryarn.SumByRemainder", &args).succeed(JOB_DEADLINE);

    let observer = cluster.observer();
    let id = observer.wait_for_application_named("sums");
    wait_up_to(JOB_DEADLINE, "the job to end", || match observer.application(&id) {
        report if report.finish_time() > 0 || report.yarn_application_state() == Finished => Ok(()),
        report => Err(format!("{:?}", report.yarn_application_state())),
    });
    assert_eq!(assert_succeeded(&cluster, "sums").application_type(), "Apache Flink");
    let written: String = files_under(&output).iter().map(read).collect();
    let mut lines: Vec<_> = written.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["0 166833", "1 167167", "2 166500"]);
}

#[test]
#[ignore = "long: fetches Tez, and takes half a minute"]
fn tez_counts_and_orders_words() {
    let (tez, mut setup) = (Tez::fetch(), setup("tez"));
    tez.configure(&mut setup);
    let cluster = Cluster::start_for_mapreduce(setup, &[NodeSetup::default()]);
    let input = cluster.sandbox().file("input.txt", "red fish blue fish\nred fish\n");
    let output = cluster.sandbox().path("output");
    let args = [&input, &output].map(|path| path.to_str().unwrap());
    tez.example(&cluster, "orderedwordcount", &args).succeed(JOB_DEADLINE);

    assert_eq!(read(output.join("part-v002-o000-r-00000")), "blue\t1\nred\t2\nfish\t3\n");
    assert_eq!(assert_succeeded(&cluster, "OrderedWordCount").application_type(), "TEZ");
}
