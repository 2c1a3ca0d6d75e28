//! `ryarn check`, as an operator or a script runs it.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// The exit code and what was printed.
fn check(directory: Option<&Path>, args: &[String]) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ryarn"));
    command.arg("check").args(args).env_remove("HADOOP_CONF_DIR");
    command.args(directory.into_iter().flat_map(|directory| [Path::new("--conf"), directory]));
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

fn check_json(directory: Option<&Path>, capacity_keys: &str) -> Value {
    let overrides =
        capacity_keys.split_whitespace().map(|word| format!("-Dyarn.scheduler.capacity.{word}"));
    let (code, text) =
        check(directory, &overrides.chain(["--json".to_owned()]).collect::<Vec<_>>());
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(code, i32::from(report["would_start"] != true));
    report
}

/// The `fields` of each row of the tree.
fn columns(report: &Value, fields: &[&str]) -> Value {
    let rows = report["queues"].as_array().unwrap().iter();
    rows.map(|row| Value::from_iter(fields.iter().map(|field| row[field].clone()))).collect()
}

#[test]
fn prints_the_fair_schedulers_tree() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("conf/examples/fair");
    let expected = "\
Scheduler: fair

QUEUE         WEIGHT  STEADY SHARE  MINIMUM                  MAXIMUM                   POLICY  NOTES
root          1       100%                                                             drf
  production  3       75%           memory-mb=8192,vcores=4                            drf
    etl       2       50%                                                              drf
    reports   1       25%                                                              fifo    runs 5 at most
  users       1       25%                                    memory-mb=50%,vcores=50%  drf

ryarn would start: 0 errors, 0 notices.
";
    assert_eq!(check(Some(&example), &[]), (0, expected.to_owned()));
}

#[test]
fn shares_multiply_down_the_tree_in_each_partition() {
    let report = check_json(
        None,
        "root.queues=a,b root.a.capacity=40 root.a.maximum-capacity=50 root.b.capacity=60 root.b.accessible-node-labels=
         root.a.queues=x,y root.a.x.capacity=3w root.a.y.capacity=1w root.a.y.maximum-capacity=50
         root.a.accessible-node-labels.gpu.capacity=100 root.a.y.accessible-node-labels.gpu.capacity=2w",
    );
    assert_eq!(
        columns(&report, &["label", "path", "absolute_capacity", "absolute_maximum"]),
        json!([
            ["", "root", 1.0, 1.0],
            ["", "root.a", 0.4, 0.5],
            ["", "root.a.x", 0.3, 0.5],
            ["", "root.a.y", 0.1, 0.25],
            ["", "root.b", 0.6, 1.0],
            ["gpu", "root", 1.0, 1.0],
            ["gpu", "root.a", 1.0, 1.0],
            ["gpu", "root.a.x", 0.0, 1.0],
            ["gpu", "root.a.y", 1.0, 1.0],
        ])
    );
}

#[test]
fn amounts_stand_where_a_share_depends_on_the_clusters_size() {
    let report = check_json(
        None,
        "legacy-queue-mode.enabled=false root.queues=a,b root.a.capacity=50 root.b.capacity=1w
         root.b.queues=c root.b.c.capacity=[memory=2Gi,vcores=25%]",
    );
    assert_eq!(
        columns(&report, &["capacity", "absolute_capacity"]),
        json!([["100%", 1.0], ["50%", 0.5], ["1w", 0.5], ["[memory-mb=2048,vcores=25%]", null]])
    );
}

#[test]
fn a_broken_file_hides_neither_the_errors_nor_the_notices_of_others() {
    let directory = tempfile::tempdir().unwrap();
    let site = r#"<configuration>
        <property name="yarn.scheduler.minimum-allocation-mb" value="1g"/>
        <property name="yarn.resourcemanager.adress" value="rm:8032"/>
        </configuration>"#;
    let cut = r#"<configuration><property name="yarn.scheduler.capacity.root.queues" value="a"/>
        <property></configuration>"#;
    for (name, text) in
        [("yarn-site.xml", site), ("capacity-scheduler.xml", cut), ("core-site.xml", "<a>")]
    {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let report = check_json(Some(directory.path()), "");
    let places = report["errors"].as_array().unwrap().iter().map(|error| {
        let file = error["file"].as_str().unwrap().rsplit('/').next();
        json!([file, error["line"], error["key"]])
    });
    assert_eq!(
        Value::from_iter(places),
        json!([
            ["capacity-scheduler.xml", 2, null],
            ["core-site.xml", 1, null],
            ["yarn-site.xml", 2, "yarn.scheduler.minimum-allocation-mb"],
        ])
    );
    assert_eq!(report["notices"][0]["nearest_key"], "yarn.resourcemanager.address");

    let (code, text) = check(Some(directory.path()), &[]);
    assert_eq!(code, 1);
    assert!(text.ends_with("ryarn would not start: 3 errors, 1 notice.\n"), "{text}");
}

#[test]
fn warns_of_each_port_by_which_a_stranger_could_submit() {
    let warnings = |overrides: &str| {
        let args = overrides.split_whitespace().map(|pair| format!("-D{pair}"));
        let (code, text) = check(None, &Vec::from_iter(args));
        assert_eq!(code, 0, "{text}");
        let ways = text.lines().filter(|line| line.starts_with("warning: "));
        Vec::from_iter(ways.map(|line| if line.contains("by RPC") { "RPC" } else { "REST" }))
    };
    let open = "yarn.resourcemanager.bind-host=0.0.0.0";
    let hosts = "hadoop.security.authorization=true security.applicationclient.protocol.hosts";
    for (overrides, expected) in [
        (String::new(), &[][..]),
        ("yarn.resourcemanager.hostname=localhost".into(), &[]),
        (open.into(), &["RPC", "REST"]),
        ("yarn.resourcemanager.webapp.address=0.0.0.0:8088".into(), &["REST"]),
        (format!("{open} yarn.webapp.enable-rest-app-submissions=false"), &["RPC"]),
        (format!("{open} {hosts}=127.0.0.0/8"), &[]),
        (format!("{open} {hosts}=127.0.0.0/1"), &["RPC", "REST"]),
    ] {
        assert_eq!(warnings(&overrides), expected, "{overrides}");
    }
}
