//! Clusters that stand still, so that their pages can be checked.

use std::ops::Range;

use hadoop_proto::ipc::client::Auth;
use hadoop_proto::yarn::*;
use hadoop_proto::{methods, resource};
use ryarn_peers::pretend::{Master, Node, User, ask, registration};
use ryarn_rig::{Addresses, Observer, ResourceManager, Rpc, Setup, wait_until};
use serde_json::{Value, json};

/// What a user might put in any text.
pub const MARKUP: &str = "<script>document.title='run'</script><img src=x id=injected>\"'>&amp;\n\
                          </bdi></pre></title></td><h1 id=injected>\u{202e}second line";

/// Sixty nodes in three racks, two with a label, and applications in each state.
pub fn small_cluster() -> (ResourceManager, Value) {
    let manager = crate::start("pages", |setup| {
        stand_still(setup, (1..=60).map(|n| (format!("127.1.0.{n}"), format!("/rack{}", n % 3))));
        setup.conf.yarn.set("yarn.node-labels.enabled", true);
        for (key, value) in [
            ("queues", "default,team"),
            ("default.capacity", "50"),
            ("accessible-node-labels.gpu.capacity", "100"),
            ("default.accessible-node-labels.gpu.capacity", "100"),
            ("team.capacity", "50"),
            ("team.queues", "small,large"),
            ("team.small.capacity", "10"),
            ("team.small.maximum-capacity", "12.5"),
            ("team.small.user-limit-factor", "10"),
            ("team.large.capacity", "90"),
        ] {
            setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
        }
    });
    let addresses = manager.addresses();
    let mut nodes = start_nodes(addresses);
    let user = User::connect(addresses);
    for number in 1..=110 {
        let mut context = named(&user, &format!("Batch {number}"), "team.nowhere");
        context.application_tags = vec![format!("day-{}", number % 2)];
        user.submit(&context).unwrap();
    }

    let mut waiting =
        run(addresses, &user, named(&user, "greedy", "small"), "http://127.0.0.1:9/ui");
    let wish = ResourceRequestProto { num_containers: Some(70), ..ask(1024, 1) };
    let containers = gather(&mut waiting, &mut nodes, wish, 56);
    let mut holder =
        run(addresses, &user, named(&user, "trainer", "default"), "javascript:alert(1)");
    let wish = ResourceRequestProto {
        num_containers: Some(3),
        node_label_expression: Some("gpu".into()),
        ..ask(5120, 1)
    };
    gather(&mut holder, &mut nodes, wish, 2);
    nodes[0].heartbeat();
    let managed = ApplicationSubmissionContextProto {
        unmanaged_am: Some(false),
        resource: Some(resource(1024, 1)),
        ..named(&user, "managed", "large")
    };
    let scene = json!({
        "url": format!("http://{}", addresses.web),
        "markup": MARKUP,
        "waiting": waiting.application.to_string(),
        "container": containers[0].id.unwrap().to_string(),
        "container_node": containers[0].node_id.as_ref().unwrap().to_string(),
        "holder": holder.application.to_string(),
        "held_node": nodes[0].id.to_string(),
        "sick_node": nodes[58].id.to_string(),
        "managed": user.submit(&managed).unwrap().to_string(),
        "doomed": user.submit(&named(&user, "doomed", "large")).unwrap().to_string(),
        "hostile": hostile_applications(addresses, &mut nodes),
    });
    (manager, scene)
}

/// More nodes and racks than the map shows one by one: two racks of 785, and 70 of one.
pub fn crowd() -> ResourceManager {
    let rack = |n| if n < 70 { format!("/small{n}") } else { format!("/big{}", n % 2) };
    let manager = crate::start("pages-crowd", |setup| {
        stand_still(setup, (0..1640).map(|n| (host(n), rack(n))))
    });
    register_many(manager.addresses(), 0..1640);
    manager
}

/// Gives hosts their racks, and lets nodes and AMs be silent for a day.
pub fn stand_still(setup: &mut Setup, racks: impl Iterator<Item = (String, String)>) {
    let table: String = racks.map(|(host, rack)| format!("{host} {rack}\n")).collect();
    (setup.conf.core)
        .set("net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.TableMapping")
        .set("net.topology.table.file.name", setup.sandbox.file("racks", table).display());
    (setup.conf.yarn)
        .set("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", 3_600_000)
        .set("yarn.nm.liveness-monitor.expiry-interval-ms", 86_400_000)
        .set("yarn.am.liveness-monitor.expiry-interval-ms", 86_400_000)
        .set("yarn.resourcemanager.rm.container-allocation.expiry-interval-ms", 3_600_000)
        .set("yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs", 864_000)
        .set("yarn.resourcemanager.container-tokens.master-key-rolling-interval-secs", 864_000)
        .set("yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs", 864_000);
}

pub fn host(number: u32) -> String {
    std::net::Ipv4Addr::from_bits(0x7f02_0001 + number).to_string()
}

/// Registers a node of 8 GB on each [`host`]. Nobody calls them.
pub fn register_many(addresses: Addresses, numbers: Range<u32>) {
    let mut node = Node::new(addresses, 1);
    for number in numbers {
        node.id = NodeIdProto::new(host(number), 8041);
        node.register();
    }
}

pub fn connect(addresses: Addresses, user: &str) -> User {
    let rpc = Rpc::connect(addresses.client, methods::APPLICATION_CLIENT, Auth::simple(user));
    User { rpc: rpc.unwrap(), observer: Observer::connect(addresses.client), proxy: None }
}

pub fn named(user: &User, name: &str, queue: &str) -> ApplicationSubmissionContextProto {
    ApplicationSubmissionContextProto {
        application_name: Some(name.to_owned()),
        queue: Some(queue.to_owned()),
        ..user.new_application()
    }
}

/// Submits an application, and registers its AM with this tracking URL.
pub fn run(
    addresses: Addresses,
    user: &User,
    context: ApplicationSubmissionContextProto,
    url: &str,
) -> Master {
    let master = Master::connect(addresses, user, &context);
    let request = RegisterApplicationMasterRequestProto {
        tracking_url: Some(url.to_owned()),
        ..registration()
    };
    master.rpc.call::<methods::RegisterApplicationMaster>(&request).unwrap();
    master
}

/// Asks, and lets the nodes heartbeat until at least `count` containers are granted.
pub fn gather(
    master: &mut Master,
    nodes: &mut [Node],
    ask: ResourceRequestProto,
    count: usize,
) -> Vec<ContainerProto> {
    let (mut ask, mut granted) = (vec![ask], Vec::new());
    let poll = || {
        nodes.iter_mut().take(58).for_each(|node| drop(node.heartbeat()));
        let request = AllocateRequestProto {
            ask: std::mem::take(&mut ask),
            progress: Some(0.4),
            ..Default::default()
        };
        granted.extend(master.allocate(request).unwrap().allocated_containers);
        granted.len()
    };
    wait_until("the containers", poll, |&granted| granted >= count);
    granted
}

/// The first two have the label `gpu`. Of the last two, one is unhealthy and one has left.
fn start_nodes(addresses: Addresses) -> Vec<Node> {
    let mut nodes: Vec<_> = (1..=60).map(|number| Node::new(addresses, number)).collect();
    nodes.iter_mut().for_each(|node| drop(node.register()));
    nodes[58].heartbeat_with(|request| {
        let health = request.node_status.as_mut().unwrap().node_health_status.as_mut().unwrap();
        (health.is_node_healthy, health.health_report) = (Some(false), Some(MARKUP.to_owned()));
    });
    nodes[59].unregister().unwrap();

    let admin = Rpc::simple(addresses.admin, methods::ADMINISTRATION, "yarn");
    let label = NodeLabelProto { name: Some("gpu".into()), is_exclusive: Some(true) };
    let labels =
        AddToClusterNodeLabelsRequestProto { node_labels: vec![label], ..Default::default() };
    admin.call::<methods::AddToClusterNodeLabels>(&labels).unwrap();
    let labelled = |node: &Node| NodeIdToLabelsProto {
        node_id: Some(node.id.clone()),
        node_labels: vec!["gpu".into()],
    };
    let node_to_labels = nodes[..2].iter().map(labelled).collect();
    let request = ReplaceLabelsOnNodeRequestProto { node_to_labels, ..Default::default() };
    admin.call::<methods::ReplaceLabelsOnNodes>(&request).unwrap();
    nodes
}

/// With markup in every text: one that runs, one whose AM has failed it, and one without a queue.
fn hostile_applications(addresses: Addresses, nodes: &mut [Node]) -> Value {
    let user = connect(addresses, "<i id=injected>\"eve\"");
    let context = |queue| ApplicationSubmissionContextProto {
        application_type: Some("<u id=injected>".to_owned()),
        application_tags: vec!["<b id=injected>\"tag\"".to_owned()],
        ..named(&user, MARKUP, queue)
    };
    let mut running =
        run(addresses, &user, context("large"), "http://127.0.0.1:9/\"><b id=injected>");
    let container = gather(&mut running, nodes, ask(4096, 1), 1).remove(0);
    let failed = run(addresses, &user, context("large"), "");
    let end = FinishApplicationMasterRequestProto {
        final_application_status: Some(FinalApplicationStatusProto::AppFailed.into()),
        diagnostics: Some(format!("{MARKUP}\n\tat {}", "org.example.LongName".repeat(20))),
        ..Default::default()
    };
    failed.rpc.call::<methods::FinishApplicationMaster>(&end).unwrap();
    json!({
        "running": running.application.to_string(),
        "node": container.node_id.unwrap().to_string(),
        "failed": failed.application.to_string(),
        "rejected": user.submit(&context(MARKUP)).unwrap().to_string(),
    })
}
