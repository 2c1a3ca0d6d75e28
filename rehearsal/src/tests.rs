//! Rehearsals from their command lines, on files.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use clap::Parser;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::play::Calls;
use crate::{Ending, Outcome, RehearsalArgs, Report};

const CS: &str = "yarn.scheduler.capacity";
const FAIR: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";

/// Two queues that each want more than the 40 containers that there are.
const CONTENTION: &str = r#"
nodes = 5
node-memory-mb = 8192
warm-up = "2m"
duration = "5m"

[[apps]]
count = 2
queues = ["root.a", "root.b"]
containers = 60
lifetime = "1m"
"#;

/// A job that fills the cluster for long, and others that come to the other queue.
const LATECOMERS: &str = r#"
nodes = 5
node-memory-mb = 8192

[[apps]]
kind = "mapreduce"
queues = ["b"]
managed = true
maps = 39
reduces = 0
task-time = "10m"

[[apps]]
kind = "spark"
queues = ["a"]
managed = true
count = 2
start = "1m"
spread = "1m"
executors = 8
task-time = "5s"
"#;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    rehearsal: RehearsalArgs,
}

/// A configuration directory, in which `a` has 75% and `b` has 25%. The other files go there too.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let queues = [("queues", "a,b"), ("a.capacity", "75"), ("b.capacity", "25")];
        let limits = [("a.user-limit-factor", "4"), ("b.user-limit-factor", "4")];
        let keys = queues.iter().chain(&limits).map(|(key, it)| (format!("{CS}.root.{key}"), *it));
        site.write_xml("capacity-scheduler.xml", keys);
        site
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn write_xml<'a>(
        &self,
        name: &str,
        keys: impl IntoIterator<Item = (impl AsRef<str>, &'a str)>,
    ) {
        let mut text = String::new();
        for (key, value) in keys {
            text += &format!(
                "<property><name>{}</name><value>{value}</value></property>",
                key.as_ref()
            );
        }
        self.write(name, format!("<configuration>{text}</configuration>"));
    }

    /// `@` stands for the directory.
    fn try_with(&self, arguments: &str, calls: Calls) -> anyhow::Result<Report> {
        let dir: &Path = self.0.path();
        let words = arguments.split_whitespace().map(|it| it.replace('@', dir.to_str().unwrap()));
        let cli = Cli::try_parse_from(["simulate".to_owned()].into_iter().chain(words))?;
        cli.rehearsal.rehearse_with(Some(dir), &[], calls)
    }

    #[track_caller]
    fn rehearse(&self, arguments: &str) -> Report {
        self.try_with(arguments, Calls::Short).unwrap()
    }

    #[track_caller]
    fn refusal(&self, arguments: &str) -> String {
        format!("{:#}", self.try_with(arguments, Calls::Short).map(drop).unwrap_err())
    }
}

#[track_caller]
fn assert_near(value: f64, expected: f64, margin: f64) {
    assert!((value - expected).abs() <= margin, "{value} is not within {margin} of {expected}");
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn shares_and_waits_follow_a_change_of_capacities() {
    let change = format!("--change {CS}.root.a.capacity=25 --change {CS}.root.b.capacity=75");
    let report = Site::new().write("w.toml", CONTENTION).rehearse(&format!("@/w.toml {change}"));
    for (run, (large, small)) in
        report.runs.iter().zip([("root.a", "root.b"), ("root.b", "root.a")])
    {
        let result = &run.result;
        assert_eq!(
            (result.ending, result.seconds, result.measured_from_s),
            (Ending::Duration, 420.0, 120.0)
        );
        let (large, small) = (&result.queues[large], &result.queues[small]);
        assert_eq!((large.guarantee, small.guarantee), (Some(0.75), Some(0.25)));
        assert_near(large.mean_share, 0.75, 0.04);
        assert_near(small.mean_share, 0.25, 0.04);
        assert_near(result.all.mean_share, large.mean_share + small.mean_share, 1e-9);
        // Of 60 containers, 30 run for a minute each, so the other 30 wait for as long.
        assert_near(large.container_wait.as_ref().unwrap().mean_s, 60.0, 6.0);
        assert_near(large.mean_waiting, 30.0, 2.0);
        assert_near(small.mean_waiting, 50.0, 2.0);
        assert_near(result.all.still_waiting as f64, 80.0, 4.0);
        assert_eq!(large.timeline.share.len(), result.timeline_s.len());
    }
}

#[test]
fn capacity_is_compared_with_fair() {
    let site = Site::new();
    let queues =
        "<queue name='a'><weight>1</weight></queue><queue name='b'><weight>4</weight></queue>";
    site.write("fair-scheduler.xml", format!("<allocations>{queues}</allocations>"));
    let arguments = format!("@/w.toml --change yarn.resourcemanager.scheduler.class={FAIR}");
    let report = site.write("w.toml", CONTENTION).rehearse(&arguments);
    let [a, b] = &report.runs[..] else { panic!("{report}") };
    assert_eq!((&*a.configuration.scheduler, &*b.configuration.scheduler), ("capacity", "fair"));
    assert_near(a.result.queues["root.b"].mean_share, 0.25, 0.04);
    assert_near(b.result.queues["root.b"].mean_share, 0.8, 0.04);
}

#[test]
fn preemption_shortens_one_wait_at_the_cost_of_lost_work() {
    let arguments = "@/w.toml --change yarn.resourcemanager.scheduler.monitor.enable=true";
    let report = Site::new().write("w.toml", LATECOMERS).rehearse(arguments);
    let [without, with] = [0, 1].map(|run| &report.runs[run].result);
    assert_eq!((without.all.applications.finished, with.all.applications.finished), (3, 3));
    assert_eq!(
        (without.all.preempted_containers, with.queues["root.a"].preempted_containers),
        (0, 0)
    );
    let loser = &with.queues["root.b"];
    assert!(loser.preempted_containers >= 9 && loser.preempted_gb_hours > 0.1, "{report}");
    assert_eq!(loser.container_wait.as_ref().unwrap().count, 39 + loser.preempted_containers);
    let wait_s = |run: &crate::RunResult| run.queues["root.a"].start_wait.as_ref().unwrap().mean_s;
    assert!(wait_s(without) > 500.0 && wait_s(with) < 120.0, "{report}");
    assert_eq!(with.all.peak_share, 1.0);
}

#[test]
fn a_job_whose_am_is_preempted_begins_anew() {
    // The latecomer needs both nodes whole, and doing the first job again takes two hours.
    let first = "queues = ['b']\nmanaged = true\nmaps = 6\nwave = 1";
    let second = "queues = ['a']\nstart = '115m'\nmaps = 2";
    let site = Site::new();
    site.write("w.toml", format!("[[apps]]\n{first}\n[[apps]]\n{second}"));
    let nodes = "--nodes 2 --node-memory-mb 8192 --heartbeat 10s --poll 10s";
    let jobs = "--kind mapreduce --reduces 0 --memory-mb 8192 --task-time 20m";
    let keys =
        ["a.capacity=100", "b.capacity=0", "b.user-limit-factor=-1", "b.maximum-applications=9"];
    let changes = keys.map(|key| format!("--change {CS}.root.{key}")).join(" ");
    let preempts = "--change yarn.resourcemanager.scheduler.monitor.enable=true";
    let report = site.rehearse(&format!("@/w.toml {nodes} {jobs} {changes} {preempts}"));
    let result = &report.runs[1].result;
    assert_eq!(result.all.applications.finished, 2, "{report}");
    assert!(result.applications[0].end_s.unwrap() > (115.0 + 120.0) * 60.0, "{report}");
}

#[test]
fn a_queue_of_gangs_starts_a_job_only_when_all_of_it_fits() {
    let site = Site::new();
    let first = "queues = ['b']\nmaps = 6\nreduces = 0";
    let second = "queues = ['a']\nmaps = 4\nreduces = 0\nstart = '10s'";
    site.write("w.toml", format!("[[apps]]\n{first}\n[[apps]]\n{second}"));
    let flags = "--kind mapreduce --task-time 1m --nodes 1 --node-memory-mb 8192";
    let report =
        site.rehearse(&format!("@/w.toml {flags} --change ryarn.gang.queue.root.a.enabled=true"));
    let [alone, as_gang] =
        [0, 1].map(|run| report.runs[run].result.applications[1].start_s.unwrap());
    assert!(alone < 20.0 && as_gang > 60.0, "{report}");
}

#[test]
fn a_seed_gives_one_report_with_or_without_the_short_cuts() {
    let site = Site::new();
    site.write("w.toml", LATECOMERS).write("fair-scheduler.xml", "<allocations/>");
    site.write_xml("yarn-site.xml", [("yarn.resourcemanager.scheduler.monitor.enable", "true")]);
    for workload in ["@/w.toml", "mixed --nodes 6 --node-memory-mb 8192"] {
        let json = |seed, calls| {
            let fair = format!("--change yarn.resourcemanager.scheduler.class={FAIR}");
            let report = site.try_with(&format!("{workload} {fair} --seed {seed}"), calls);
            serde_json::to_string(&report.unwrap().runs).unwrap()
        };
        let first = json(1, Calls::Short);
        assert!(first == json(1, Calls::Full), "{workload}");
        assert!(workload.starts_with('@') || first != json(2, Calls::Short));
    }
}

#[test]
fn applications_that_do_not_finish_keep_their_reasons() {
    let job = |keys| format!("[[apps]]\nkind = 'mapreduce'\nmaps = 2\nreduces = 0\n{keys}\n");
    let jobs = [
        "queues = ['a']",
        "queues = ['<i>\u{e9}</i>']",
        "queues = ['a']\nmemory-mb = 9000",
        "queues = ['b']\nmemory-mb = 8192",
    ];
    let site = Site::new();
    site.write("w.toml", "nodes = 2\nnode-memory-mb = 8192\n".to_owned() + &jobs.map(job).concat());
    let report = site.rehearse(&format!("@/w.toml --change {CS}.root.b.maximum-capacity=25"));
    let result = &report.runs[1].result;
    assert_eq!((report.runs[0].result.ending, result.ending), (Ending::Finished, Ending::Stalled));
    assert!(result.seconds < 30.0, "the wait for the stall is left out");
    let expected = [
        (Outcome::Finished, ""),
        (Outcome::Rejected, "<i>\u{e9}</i>"),
        (Outcome::Failed, "greater than the maximum allowed allocation"),
        (Outcome::Unfinished, "can never fit: the maximum of the queue root.b"),
    ];
    assert_eq!(result.applications.len(), expected.len());
    for (application, (outcome, reason)) in result.applications.iter().zip(expected) {
        assert_eq!(application.outcome, outcome);
        assert_has(application.reason.as_deref().unwrap_or_default(), reason);
        assert_has(&report.to_string(), reason);
    }
    let page = report.to_html();
    assert!(page.contains("&lt;i&gt;") && !page.contains("<i>") && page.contains("<svg"));

    let cut_short = site.rehearse("@/w.toml --start 1m --duration 10s");
    let mut outcomes = cut_short.runs[0].result.applications.iter().map(|it| it.outcome);
    assert!(outcomes.len() == 4 && outcomes.all(|it| it == Outcome::NotDue));
}

#[test]
fn only_what_decides_scheduling_is_judged() {
    let site = Site::new();
    site.write_xml(
        "yarn-site.xml",
        [
            ("hadoop.security.authentication", "kerberos"),
            ("hadoop.security.authorization", "true"),
            ("hadoop.security.group.mapping", "org.example.Ldap"),
            ("yarn.http.policy", "HTTPS_ONLY"),
            ("yarn.acl.enable", "true"),
            ("yarn.admin.acl", " "),
            ("yarn.scheduler.capacity.root.acl_submit_applications", " "),
            ("yarn.authorization-provider", "org.example.Authorizer"),
            ("yarn.federation.enabled", "true"),
            ("yarn.resourcemanager.ha.enabled", "true"),
            ("yarn.resourcemanager.recovery.enabled", "true"),
            ("yarn.resourcemanager.store.class", "org.example.Store"),
            ("yarn.resourcemanager.nodes.include-path", "/no/such/file"),
        ],
    );
    site.write("hadoop-policy.xml", "not XML");
    assert!(ryarn_conf::load(Some(site.0.path()), &[]).is_err());
    let job = "--kind mapreduce --nodes 2 --maps 2";
    let slips = format!("--change {CS}.root.a.capacty=5 --change some.password=sesame");
    let report = site.rehearse(&format!("{job} {slips}"));
    assert!(report.runs.iter().all(|run| run.result.all.applications.finished == 1));
    assert_eq!(report.runs[0].configuration.notices, [""; 0]);
    let text = report.to_string();
    assert_has(&text, &format!("the nearest known one is {CS}.root.a.capacity"));
    assert_has(&text, "some.password: ignored");
    assert_has(&text, "A and B differ in nothing");
    assert!(!text.contains("sesame"));

    let refusal = site.refusal(&format!("{job} --change {CS}.root.a.capacity=80"));
    assert_has(&refusal, "configuration B is refused");
    assert_has(&site.refusal("--node-memory-mb 100"), "less than the minimum allocation");
}

/// An application that held `containers` of 2 GB for 600 s, from `start_s` on.
fn app(number: u64, kind: &str, start_s: u64, containers: f64) -> Value {
    let start_ms = 1_700_000_000_000 + 1000 * start_s;
    json!({
        "id": format!("application_1_{number}"), "user": "ann", "name": format!("job {number}"),
        "queue": "root.a", "applicationType": kind, "startedTime": start_ms,
        "launchTime": start_ms + 50_000, "finishedTime": start_ms + 650_000, "elapsedTime": 650_000,
        "memorySeconds": (containers * 600.0 * 2048.0) as u64,
        "vcoreSeconds": (containers * 600.0) as u64,
    })
}

fn nodes() -> String {
    let node = |number, state| {
        let size = json!({ "memory": 32768, "vCores": 16 });
        json!({ "id": format!("n{number}:1"), "state": state, "rack": "/r", "totalResource": size })
    };
    json!({ "nodes": { "node": [node(1, "RUNNING"), node(2, "RUNNING"), node(3, "LOST")] } })
        .to_string()
}

#[test]
fn a_history_is_replayed_with_the_times_and_the_use_that_it_had() {
    let mut hidden = app(5, "SPARK", 0, 1.0);
    hidden["startedTime"] = 0.into();
    let shown = [(1, "MAPREDUCE", 11.0), (2, "SPARK", 7.5), (3, "YARN", 1.25), (4, "YARN", 1.0)];
    let mut apps = Vec::from_iter(shown.map(|(n, kind, width)| app(n, kind, 1000 * n, width)));
    apps.push(hidden);
    apps.reverse();
    // As PowerShell saves it.
    let text = format!("\u{feff}{:#}\r\n", json!({ "apps": { "app": apps } }));
    let site = Site::new();
    site.write("apps", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    let report = site.write("nodes", nodes()).rehearse("--history @/apps --history-nodes @/nodes");
    assert_eq!((report.setup.nodes, report.setup.memory_mb), (2, 65_536));
    assert_has(&report.to_string(), "1 are left out");
    let result = &report.runs[0].result;
    assert_eq!(result.applications.len(), 4);
    for (index, application) in result.applications.iter().enumerate() {
        assert_eq!(application.name, format!("job {}", index + 1));
        assert_eq!(application.submit_s, 1000.0 * index as f64);
        assert_near(application.end_s.unwrap() - application.submit_s, 615.0, 15.0);
    }
    let container_s = result.all.mean_share * result.seconds * 32.0;
    assert_near(container_s / 600.0, 11.0 + 7.5 + 1.25 + 1.0, 0.5);

    let more = site.rehearse("--history @/apps --history-nodes @/nodes --nodes 5 --duration 1s");
    assert_eq!((more.setup.nodes, more.setup.memory_mb), (5, 5 * 32_768));
}

#[test]
fn labelled_work_stays_on_its_nodes() {
    let mut labelled = app(1, "SPARK", 0, 30.0);
    labelled["appNodeLabelExpression"] = "gpu".into();
    let mut nodes: Value = serde_json::from_str(&nodes()).unwrap();
    nodes["nodes"]["node"][0]["nodeLabels"] = json!(["gpu"]);
    let site = Site::new();
    site.write("apps", json!({ "apps": { "app": [labelled] } }).to_string());
    let on =
        ["root.accessible-node-labels.gpu.capacity", "root.a.accessible-node-labels.gpu.capacity"];
    let on = on.map(|key| format!("--change {CS}.{key}=100")).join(" ");
    let report = site.write("nodes", nodes.to_string()).rehearse(&format!(
        "--history @/apps --history-nodes @/nodes --change yarn.node-labels.enabled=true {on}"
    ));
    let peaks = Vec::from_iter(report.runs.iter().map(|run| run.result.all.peak_share));
    assert_eq!(peaks, [30.0 / 32.0, 0.5], "{report}");
}

#[test]
fn a_bad_history_is_refused_with_its_cause() {
    let site = Site::new();
    let one = |key: &str, value: i64| {
        let mut changed = app(2, "SPARK", 0, 2.0);
        changed[key] = value.into();
        json!({ "apps": { "app": [app(1, "SPARK", 0, 2.0), changed] } }).to_string()
    };
    for (text, cause) in [
        ("<apps/>", "Accept: application/json"),
        ("", "not an answer of /ws/v1/cluster/apps"),
        (&nodes(), "missing field `apps`"),
        ("{\"apps\": {\"app\": [\n{\"id\": \"x\"}]}}", "missing field `user` at line 2"),
        ("{\"apps\": null}", "has no application"),
        ("{\"apps\": {}}", "has no application"),
        (&one("startedTime", i64::MAX), "span more than 60 days"),
        (&one("finishedTime", i64::MAX), "\"application_1_2\": it ran for more than 60 days"),
    ] {
        assert_has(&site.write("apps", text).refusal("--history @/apps --nodes 2"), cause);
    }
    site.write("apps", one("memorySeconds", -1));
    assert_has(&site.refusal("--history @/apps"), "has no running node");
    assert_has(&site.refusal("--history @/apps --nodes 2 --maps 3"), "describes its own jobs");
    assert_has(&site.rehearse("--history @/apps --nodes 2").to_string(), "1 had used nothing");
}

#[test]
fn a_history_is_fetched_with_its_filters_which_are_never_shown() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let apps = json!({ "apps": { "app": [app(1, "SPARK", 0, 2.0)] } }).to_string();
    let answers = [(200, apps), (200, nodes()), (401, String::new())];
    let server = std::thread::spawn(move || {
        answers.map(|(status, body)| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}").unwrap();
            head[0].clone()
        })
    });
    let site = Site::new();
    let arguments = format!("--history http://{address}/cluster?user.name=ann&delegation=sesame");
    let report = site.rehearse(&arguments);
    assert_eq!((report.setup.nodes, report.setup.applications), (2, 1));
    let refusal = site.refusal(&arguments);
    assert_has(&refusal, "answers 401 Unauthorized; add ?user.name=NAME, or save");
    assert!(!(report.to_string() + &refusal).contains("sesame"));
    assert_has(&site.refusal(&format!("--history https://{address}")), "with curl");
    let [apps, nodes, _] = server.join().unwrap();
    assert_eq!(apps, "GET /ws/v1/cluster/apps?user.name=ann&delegation=sesame HTTP/1.1");
    assert_eq!(nodes, "GET /ws/v1/cluster/nodes?user.name=ann HTTP/1.1");
}

#[test]
fn a_run_that_ends_in_its_warm_up_says_so() {
    let report = Site::new().rehearse("--kind mapreduce --maps 2 --warm-up 1h");
    assert_has(&report.to_string(), "that was in the warm-up, which the figures include");
}
