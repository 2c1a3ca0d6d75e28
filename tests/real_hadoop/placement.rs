//! DistributedShell with placement constraints and with a resource profile.

use ryarn_peers::http::Http;
use ryarn_rig::{Cluster, JOB_DEADLINE, NodeSetup, Properties, STEP_DEADLINE, Setup, wait_up_to};
use serde_json::Value;

use crate::support::{assert_succeeded, file_names, read, setup};

const FAIR: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
const DOMINANT: &str = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
const PROFILES: &str = r#"{
    "default": {"memory-mb": 128, "vcores": 1},
    "licensed": {"memory-mb": 128, "vcores": 1, "licences": 2}
}"#;
/// The first has the licences, and the second gets the attribute.
const HOSTS: [&str; 2] = ["127.1.0.1", "127.1.0.2"];

#[test]
fn distributed_shell_follows_its_constraints_and_its_profile() {
    check(setup("placement"), "scheduler");
}

#[test]
#[ignore = "long: the same under Fair, which on stock has no constraints"]
fn it_does_so_under_fair() {
    let mut setup = setup("placement-fair");
    (setup.conf.yarn.set("yarn.resourcemanager.scheduler.class", FAIR))
        .set("yarn.scheduler.fair.user-as-default-queue", false)
        .set("yarn.scheduler.increment-allocation-mb", 128);
    let queues = "<allocations><queue name='default'/></allocations>";
    setup.conf.files.insert("fair-scheduler.xml".into(), queues.into());
    check(setup, "scheduler");
}

#[test]
#[ignore = "long: the same with the other handler"]
fn it_does_so_through_the_processor() {
    check(setup("placement-processor"), "placement-processor");
}

fn check(setup: Setup, handler: &str) {
    let cluster = start(setup, handler);
    let change = format!("{}:disk=ssd", HOSTS[1]);
    cluster.yarn(&["nodeattributes", "-add", &change]).succeed(STEP_DEADLINE);

    let spec = "zk(2),NOTIN,NODE,zk:db(1),disk=ssd:web(3),IN,NODE,db:\
                job(1),AND(CARDINALITY,NODE,job,0,1:disk!=ssd)";
    let nodes = run(&cluster, "placed", &["-placement_spec", spec], [2, 5]);
    assert_eq!(nodes.each_ref().map(tags), ["job=1 zk=1", "db=1 web=3 zk=1"]);

    // DistributedShell overrides a profile's memory and vcores, so only another type shows. It asks
    // for one container, since with more its client can ask twice for those that are on their way.
    let args = ["-container_resource_profile", "licensed", "-num_containers", "1"];
    let [first, _] = run(&cluster, "licensed", &args, [1, 0]);
    let used = first["usedResource"]["resourceInformations"]["resourceInformation"].as_array();
    let licences = used.unwrap().iter().find(|it| it["name"] == "licences").unwrap();
    assert_eq!(licences["value"], 2);
}

fn start(mut setup: Setup, handler: &str) -> Cluster {
    let attributes = format!("file://{}", setup.sandbox.dir("attributes").display());
    (setup.conf.yarn.set("yarn.resourcemanager.placement-constraints.handler", handler))
        .set("yarn.node-attribute.fs-store.root-dir", attributes)
        .set("yarn.resourcemanager.resource-profiles.enabled", true)
        .set("yarn.scheduler.minimum-allocation-mb", 128)
        .set("yarn.nodemanager.resource.cpu-vcores", 16);
    setup.conf.capacity.set("yarn.scheduler.capacity.resource-calculator", DOMINANT);
    let types = Properties::default().set("yarn.resource-types", "licences").to_xml();
    setup.conf.files.insert("resource-types.xml".into(), types);
    setup.conf.files.insert("resource-profiles.json".into(), PROFILES.into());
    setup.ready_when_listening.push(setup.addresses.web);
    let mut nodes = HOSTS.map(|host| NodeSetup::on(host.parse().unwrap()));
    nodes[0].settings.set("yarn.nodemanager.resource-type.licences", 8);
    Cluster::start(setup, &nodes)
}

/// Runs a job to success, with so many tasks on each host. Gives what REST says of the nodes while
/// they all run.
fn run(cluster: &Cluster, name: &str, args: &[&str], counts: [usize; 2]) -> [Value; 2] {
    let sandbox = cluster.sandbox();
    let script = format!(
        r#"echo -n "$NM_HOST" > "{name}/$CONTAINER_ID"
           until [ -e {name}.end ]; do sleep 0.1; done"#
    );
    let (task, started) = (sandbox.script("task.sh", &script), sandbox.dir(name));
    let common = ["-appname", name, "-shell_command", task.to_str().unwrap()];
    let mut client = cluster.distributed_shell(&[&common, args].concat());
    let hosts = wait_up_to(JOB_DEADLINE, "all tasks to run", || {
        client.assert_running();
        let hosts = Vec::from_iter(file_names(&started).iter().map(|it| read(started.join(it))));
        let running = hosts.iter().filter(|host| !host.is_empty()).count();
        if running == counts.iter().sum::<usize>() { Ok(hosts) } else { Err(format!("{hosts:?}")) }
    });
    assert_eq!(HOSTS.map(|host| hosts.iter().filter(|it| *it == host).count()), counts);
    let rest = Http::rest(cluster.resource_manager.addresses().web);
    let nodes =
        [0, 1].map(|n| rest.json(&format!("/nodes/{}", cluster.nodes[n].id()))["node"].take());
    sandbox.file(&format!("{name}.end"), "");
    client.succeed(JOB_DEADLINE);
    assert_succeeded(cluster, name);
    nodes
}

/// Such as `db=1 web=3`.
fn tags(node: &Value) -> String {
    let all = node["allocationTags"]["allocationTagInfo"].as_array().unwrap();
    let text = |it: &Value| {
        format!("{}={}", it["allocationTag"].as_str().unwrap(), it["allocationsCount"])
    };
    let mut tags = Vec::from_iter(all.iter().map(text));
    tags.sort();
    tags.join(" ")
}
