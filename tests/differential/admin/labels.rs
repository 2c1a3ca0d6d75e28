//! Node labels, from the commands to a container's token.

use hadoop_proto::yarn::*;
use hadoop_proto::{Message, methods};
use ryarn_peers::pretend::{Master, Node, ask};
use ryarn_rig::wait_until;

use super::Run;

pub fn play(run: &mut Run) {
    for (user, labels) in [
        ("alice", "gpu"),
        ("erin", "gpu"),
        ("erin", "gpu(exclusive=false),other"),
        ("erin", "other,_bad"),
    ] {
        run.yarn(user, &format!("rmadmin -addToClusterNodeLabels {labels}"));
        run.yarn("bob", "cluster --list-node-labels");
    }
    run.yarn("erin", "rmadmin -addToClusterNodeLabels gpu,ssd(exclusive=false)");
    for labels in [
        "127.1.0.2=gpu -failOnUnknownNodes",
        "127.1.0.2=unknown",
        "127.1.0.2=gpu",
        "127.1.0.3:8041=ssd",
    ] {
        run.yarn("erin", &format!("rmadmin -replaceLabelsOnNode {labels}"));
    }
    let mut labelled = run.node(2);
    note_labels(run, &labelled);
    let two_labels = ReplaceLabelsOnNodeRequestProto {
        node_to_labels: vec![NodeIdToLabelsProto {
            node_id: Some(labelled.id.clone()),
            node_labels: vec!["gpu".to_owned(), "ssd".to_owned()],
        }],
        ..Default::default()
    };
    run.note("two labels", run.call::<methods::ReplaceLabelsOnNodes>("erin", &two_labels));
    run_on(run, &mut labelled);

    let node = labelled.id.to_string();
    run.yarn("erin", &format!("rmadmin -replaceLabelsOnNode {node}=ssd -failOnUnknownNodes"));
    note_labels(run, &labelled);
    borrow(run, &mut labelled);
    for label in ["gpu", "ssd,unknown", "ssd"] {
        run.yarn("erin", &format!("rmadmin -removeFromClusterNodeLabels {label}"));
    }
    run.yarn("bob", "cluster --list-node-labels");
    note_labels(run, &labelled);
}

fn run_on(run: &mut Run, node: &mut Node) {
    let alice = run.alice();
    let context = ApplicationSubmissionContextProto {
        queue: Some("b".to_owned()),
        ..alice.new_application()
    };
    let mut master = Master::connect(run.addresses, &alice, &context);
    master.register().unwrap();
    let on_gpu =
        ResourceRequestProto { node_label_expression: Some("gpu".to_owned()), ..ask(2048, 1) };
    let reply = master.obtain(node, on_gpu);
    note_grant(run, &reply);
    run.note_queue("b");
    run.note_queue("closed");
    alice.kill(master.application);
    let running = || run.queue("b").unwrap().queue_statistics.unwrap().num_apps_running();
    wait_until("the queue to empty", running, |&count| count == 0);
}

/// A container that a non-exclusive partition lends has no label in its token.
fn borrow(run: &mut Run, node: &mut Node) {
    let alice = run.alice();
    let mut master = Master::registered(run.addresses, &alice);
    let elsewhere = AllocateRequestProto {
        blacklist_request: Some(ResourceBlacklistRequestProto {
            blacklist_additions: vec!["127.1.0.1".to_owned()],
            ..Default::default()
        }),
        ..Default::default()
    };
    master.allocate(elsewhere).unwrap();
    note_grant(run, &master.obtain(node, ask(1024, 1)));
    alice.kill(master.application);
}

fn note_grant(run: &mut Run, reply: &AllocateResponseProto) {
    let token = reply.allocated_containers[0].container_token.clone().unwrap();
    let token = ContainerTokenIdentifierProto::decode(token.identifier).unwrap();
    run.note("token's label, nodes", (token.node_label_expression, reply.num_cluster_nodes));
}

fn note_labels(run: &mut Run, node: &Node) {
    let report = run.cluster.observer().node(&node.id.to_string()).unwrap();
    run.note("in the node's report", report.node_labels);
    let by_node = run.call::<methods::GetNodeToLabels>("bob", &Default::default());
    let entries = by_node.unwrap().node_to_labels.into_iter();
    let mut by_node: Vec<_> =
        entries.map(|entry| (entry.node_id.unwrap().to_string(), entry.node_labels)).collect();
    by_node.sort();
    run.note("by node", by_node);
    for wanted in [vec![], vec!["ssd".to_owned(), "unknown".to_owned()]] {
        let request = GetLabelsToNodesRequestProto { node_labels: wanted };
        let reply = run.call::<methods::GetLabelsToNodes>("bob", &request).unwrap();
        let mut by_label = Vec::new();
        for entry in &reply.labels_to_nodes {
            by_label.extend(entry.node_id.iter().map(|id| (entry.node_labels(), id.to_string())));
        }
        by_label.sort();
        run.note("by label", by_label);
    }
}
