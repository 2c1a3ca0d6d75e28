//! `/metrics` and `/jmx` on ryarn alone. `stock_figures` compares `/jmx` with stock's.

use std::collections::{BTreeMap, BTreeSet};

use hadoop_proto::yarn::*;
use regex::Regex;
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Master, Node, User, ask};
use ryarn_rig::{ResourceManager, wait_until};
use serde_json::Value;

const DASHBOARD: &str = include_str!("../../docs/grafana-dashboard.json");
const BEANS: &str = "Hadoop:service=ResourceManager";

/// Each series with its value. Every line must be in Prometheus's format.
fn scrape(http: &Http) -> BTreeMap<String, f64> {
    let label = r#"[a-z]+="([^"\\\n]|\\["\\n])*""#;
    let series = Regex::new(&format!(r"^[a-z_]+(\{{{label}(,{label})*\}})?$")).unwrap();
    let (body, mut all) = (http.get("/metrics").expect(200).body, BTreeMap::new());
    for line in body.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")) {
        let (name, value) = line.rsplit_once(' ').unwrap();
        assert!(series.is_match(name), "{line}");
        assert_eq!(all.insert(name.to_owned(), value.parse().unwrap()), None, "{line}");
    }
    all
}

fn beans(http: &Http, query: &str) -> Vec<Value> {
    http.json(&format!("/jmx?{query}"))["beans"].as_array().unwrap().clone()
}

/// One application has 4 GB of the only node, which is held for 7 GB of another's.
fn hold_a_node(rm: &ResourceManager) -> (User, Node, [Master; 2]) {
    let (user, mut node) = (User::connect(rm.addresses()), Node::new(rm.addresses(), 1));
    node.register();
    let [mut small, mut large] = [(); 2].map(|()| Master::registered(rm.addresses(), &user));
    small.obtain(&mut node, ask(4096, 1));
    large.allocate(AllocateRequestProto { ask: vec![ask(7168, 1)], ..Default::default() }).unwrap();
    // Room elsewhere in the cluster, without which the queue's limit would come first.
    Node::new(rm.addresses(), 2)
        .register_with(|it| it.resource = Some(hadoop_proto::resource(4096, 4)));
    node.heartbeat();
    (user, node, [small, large])
}

#[test]
fn a_hold_shows_with_its_owner_and_age_and_the_dashboard_finds_its_metrics() {
    let rm = crate::start("metrics", |_| ());
    let (http, began) = (Http::new(rm.addresses().web), std::time::Instant::now());
    let (user, node, [_small, large]) = hold_a_node(&rm);
    let labels = format!(
        r#"{{node="{}:{}",application="{}",queue="root.default"}}"#,
        node.id.host(),
        node.id.port(),
        large.application
    );
    let age = format!("ryarn_node_hold_age_seconds{labels}");
    let all = wait_until("an age", || scrape(&http), |all| all.get(&age) >= Some(&0.3));
    assert!(all[&age] <= began.elapsed().as_secs_f64());
    let queue = r#"queue="root.default",leaf="true",partition="""#;
    for (series, value) in [
        (&*format!("ryarn_node_hold_memory_mb{labels}"), 7168.0),
        ("ryarn_held_nodes", 1.0),
        ("ryarn_active", 1.0),
        (r#"ryarn_nodes{state="running"}"#, 2.0),
        (r#"ryarn_resource_capacity{partition="",resource="memory-mb"}"#, 12288.0),
        (&format!(r#"ryarn_queue_resource_used{{{queue},resource="memory-mb"}}"#), 4096.0),
        (&format!(r#"ryarn_queue_containers{{{queue},state="reserved"}}"#), 1.0),
        ("ryarn_applications_submitted_total", 2.0),
        ("ryarn_grant_wait_seconds_count", 1.0),
    ] {
        assert_eq!(all.get(series), Some(&value), "{series} in {all:#?}");
    }
    let port = rm.addresses().tracker.port();
    let calls = format!(r#"ryarn_rpc_seconds_count{{port="{port}",method="registerNodeManager"}}"#);
    assert_eq!(all[&calls], 2.0);
    for series in ["loop_lag_seconds_count", "store_write_seconds_count", "loop_busy_seconds_total"]
    {
        assert!(all[&format!("ryarn_{series}")] > 0.0, "{series}");
    }
    assert!(all["process_resident_memory_bytes"] > 1e6 && all["process_open_fds"] > 5.0);
    assert!(all[r#"ryarn_log_lines_total{level="info"}"#] > 0.0);

    serde_json::from_str::<Value>(DASHBOARD).unwrap();
    let exported: BTreeSet<_> = all.keys().filter_map(|series| series.split('{').next()).collect();
    let names = Regex::new("(ryarn|process)_[a-z_]+").unwrap();
    let used: BTreeSet<_> = names.find_iter(DASHBOARD).map(|name| name.as_str()).collect();
    assert!(used.len() > 20);
    assert_eq!(used.difference(&exported).collect::<Vec<_>>(), [] as [&&str; 0]);

    user.kill(large.application);
    let after = scrape(&http);
    assert!(!after.keys().any(|series| series.starts_with("ryarn_node_hold")), "{after:#?}");
    assert_eq!(after[r#"ryarn_applications_ended_total{state="killed"}"#], 1.0);
    assert!(http.get("/prom").expect(200).body.contains("ryarn_held_nodes 0"));
}

#[test]
fn a_queues_name_stays_text_and_its_series_go_with_it() {
    let rm = crate::start("metrics-names", |setup| {
        (setup.conf.capacity)
            .set("yarn.scheduler.capacity.root.default.capacity", "1w")
            .set("yarn.scheduler.capacity.root.auto-queue-creation-v2.enabled", true)
            .set("yarn.scheduler.capacity.auto-queue-creation-v2.queue-expiration-time", 1);
        let deletion = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AutoCreatedQueueDeletionPolicy";
        (setup.conf.yarn.set("yarn.resourcemanager.scheduler.monitor.enable", true))
            .set("yarn.resourcemanager.scheduler.monitor.policies", deletion);
    });
    let (http, user) = (Http::new(rm.addresses().web), User::connect(rm.addresses()));
    let context = ApplicationSubmissionContextProto {
        queue: Some(r#"root.a\"},b=<i>"#.into()),
        application_name: Some("name\nryarn_active 7".into()),
        ..user.new_application()
    };
    let id = user.submit(&context).unwrap();
    let series =
        r#"ryarn_queue_applications{queue="root.a\\\"},b=<i>",leaf="true",state="pending"}"#;
    wait_until("its queue", || scrape(&http), |all| all.get(series) == Some(&1.0));
    let bean = &beans(&http, "qry=*:q1=%22a*%22,*")[0];
    assert_eq!(bean["name"], format!(r#"{BEANS},name=QueueMetrics,q0=root,q1="a\\\"}},b=<i>""#));
    assert_eq!(bean["tag.Queue"], context.queue());
    user.kill(id);
    wait_until("its queue to go", || scrape(&http), |all| !all.contains_key(series));
}

#[test]
fn jmx_selects_beans_and_attributes() {
    let rm = crate::start("jmx", |_| ());
    let (http, _held) = (Http::new(rm.addresses().web), hold_a_node(&rm));
    let names = |query: &str| -> Vec<_> {
        beans(&http, query).iter().map(|bean| bean["modelerType"].clone()).collect()
    };
    assert_eq!(names(&format!("qry={BEANS},name=QueueMetrics,q0=root")), ["QueueMetrics,q0=root"]);
    assert_eq!(names("qry=Hadoop:name=QueueMetrics,*").len(), 2);
    assert_eq!(names(&format!("qry={BEANS},name=RpcActivityForPort*")).len(), 4);
    assert_eq!(names("qry=nothing:*").len(), 0);

    let one = &beans(&http, &format!("get={BEANS},name=QueueMetrics,q0=root::ReservedMB"))[0];
    assert_eq!((one.as_object().unwrap().len(), &one["ReservedMB"]), (3, &7168.into()));
    http.get(&format!("/jmx?get={BEANS},name=RMInfo::Nothing")).expect(404);
    for query in ["qry=Hadoop", "get=Hadoop:*", "get=::x::"] {
        http.get(&format!("/jmx?{query}")).expect(400);
    }

    let port = rm.addresses().scheduler.port();
    let rpc = &beans(&http, &format!("qry={BEANS},name=RpcActivityForPort{port}"))[0];
    assert_eq!([&rpc["NumOpenConnections"], &rpc["RpcAuthenticationSuccesses"]], [2, 2]);
    let jvm = &beans(&http, &format!("qry={BEANS},name=JvmMetrics"))[0];
    let system = &beans(&http, "qry=java.lang:type=OperatingSystem")[0];
    for figure in [
        &rpc["RpcProcessingTimeAvgTime"],
        &rpc["SentBytes"],
        &jvm["MemHeapUsedM"],
        &system["SystemCpuLoad"],
    ] {
        assert!(figure.as_f64().unwrap() > 0.0, "{rpc} {jvm} {system}");
    }
}
