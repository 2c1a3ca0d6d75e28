//! What an AM is told when it calls out of turn or asks for the impossible.

use hadoop_proto::methods;
use hadoop_proto::yarn::*;
use ryarn_peers::pretend::{Master, Node, User, ask, size};
use ryarn_rig::{Addresses, wait_until};

use crate::compare::{Transcript, compare};

#[test]
fn ams_get_the_same_exceptions() {
    compare(
        "am-errors",
        |_| (),
        |addresses, transcript| {
            let user = User::connect(addresses);
            let mut node = Node::new(addresses, 1);
            node.register();
            user.observer.wait_for_node(&node.id.to_string(), NodeStateProto::NsRunning);
            registering(addresses, &user, transcript);
            response_ids(addresses, &user, transcript);
            bad_requests(addresses, &user, transcript);
            releasing(addresses, &user, &mut node, transcript);
            after_the_end(addresses, &user, transcript);
        },
    );
}

fn registering(addresses: Addresses, user: &User, transcript: &mut Transcript) {
    let mut master = Master::connect(addresses, user, &user.new_application());
    transcript.outcome("allocate before registering", master.allocate(Default::default()));
    transcript.result("finish before registering", master.finish());
    let facts = |reply: RegisterApplicationMasterResponseProto| {
        (size(&reply.maximum_capability), reply.queue, reply.scheduler_resource_types)
    };
    transcript.result("register", master.register().map(facts));
    let again = master.register();
    // AMs look for these words to tell this case from others.
    let has_the_words =
        |error: &_| format!("{error}").contains("Application Master is already registered : ");
    transcript.note("the refusal has the known words", again.as_ref().is_err_and(has_the_words));
    transcript.outcome("register again", again);
    user.kill(master.application);

    let master = Master::connect(addresses, user, &user.new_application());
    let constrained = master.register_constraint("a", "notin,node,a");
    transcript.outcome("register a constraint without a handler", constrained);
    user.kill(master.application);

    let mut keeping = user.new_application();
    keeping.keep_containers_across_application_attempts = Some(true);
    let master = Master::connect(addresses, user, &keeping);
    master.register().unwrap();
    transcript.outcome("register again, keeping containers", master.register());
    user.kill(master.application);
}

fn response_ids(addresses: Addresses, user: &User, transcript: &mut Transcript) {
    let mut master = Master::registered(addresses, user);
    let impossible = AllocateRequestProto { ask: vec![ask(-1, 1)], ..Default::default() };
    let cases = [
        ("allocate 0", 0, Default::default()),
        ("allocate 1", 1, Default::default()),
        ("allocate 1 again, with a bad ask", 1, impossible),
        ("allocate 0, too old", 0, Default::default()),
        ("allocate 9, too new", 9, Default::default()),
        ("allocate -1", -1, Default::default()),
        ("allocate 2", 2, Default::default()),
    ];
    for (case, response_id, request) in cases {
        master.response_id = response_id;
        let reply = master.allocate(request);
        transcript
            .result(case, reply.map(|reply| (reply.response_id(), reply.num_cluster_nodes())));
    }
    user.kill(master.application);
}

fn bad_requests(addresses: Addresses, user: &User, transcript: &mut Transcript) {
    let mut master = Master::registered(addresses, user);
    let labelled = |place: &str, label: &str| ResourceRequestProto {
        resource_name: Some(place.to_owned()),
        node_label_expression: Some(label.to_owned()),
        ..ask(1024, 1)
    };
    let cases = [
        ("negative memory", ask(-1, 1)),
        ("negative vcores", ask(1024, -1)),
        ("too much memory", ask(8193, 1)),
        ("too many vcores", ask(1024, 5)),
        ("a label on a host", labelled("127.1.0.1", "gpu")),
        ("two labels", labelled("*", "gpu&&ssd")),
        ("an unknown label", labelled("*", "gpu")),
    ];
    // The good ask in each call must be dropped with the bad one.
    let good = ResourceRequestProto {
        priority: Some(PriorityProto { priority: Some(1) }),
        ..ask(1024, 1)
    };
    for (case, bad) in cases {
        let request = AllocateRequestProto { ask: vec![good.clone(), bad], ..Default::default() };
        transcript.outcome(&format!("ask for {case}"), master.allocate(request));
    }
    let everything = ResourceBlacklistRequestProto {
        blacklist_additions: vec!["*".to_owned()],
        ..Default::default()
    };
    let request = AllocateRequestProto {
        ask: vec![good],
        blacklist_request: Some(everything),
        ..Default::default()
    };
    transcript.outcome("blacklist *", master.allocate(request));

    let reply = master.allocate(Default::default());
    transcript.result(
        "allocate after the refusals",
        reply.map(|reply| (reply.response_id(), reply.allocated_containers.len())),
    );
    let root = user.observer.queue("root").queue_statistics.unwrap();
    transcript.note(
        "containers pending or allocated",
        root.pending_containers() + root.allocated_containers(),
    );
    user.kill(master.application);
}

fn releasing(addresses: Addresses, user: &User, node: &mut Node, transcript: &mut Transcript) {
    user.observer.wait_until_idle();
    let mut owner = Master::registered(addresses, user);
    let reply = owner
        .obtain(node, ResourceRequestProto { allocation_request_id: Some(42), ..ask(1500, 3) });
    let container = &reply.allocated_containers[0];
    let grant = (
        size(&container.resource),
        container.priority,
        container.allocation_request_id(),
        reply.nm_tokens.len(),
    );
    transcript.note("grant for 1500 MB and 3 vcores", format!("{grant:?}"));
    owner.response_id -= 1;
    transcript.note(
        "a repeated call gets the same grant",
        owner.allocate(Default::default()).unwrap() == reply,
    );

    let release =
        AllocateRequestProto { release: vec![container.id.unwrap()], ..Default::default() };
    let mut stranger = Master::registered(addresses, user);
    transcript.outcome("release another's container", stranger.allocate(release.clone()));
    let report = || {
        user.rpc.call::<methods::GetContainerReport>(&GetContainerReportRequestProto {
            container_id: container.id,
        })
    };
    transcript.outcome("report on a live container", report());

    let mut request = release.clone();
    let poll =
        || owner.allocate(std::mem::take(&mut request)).unwrap().completed_container_statuses;
    let completed = wait_until("the completion", poll, |statuses| !statuses.is_empty());
    let endings: Vec<_> =
        completed.iter().map(|status| (status.state(), status.exit_status())).collect();
    transcript.note("release", format!("{endings:?}"));
    transcript.outcome("release again", owner.allocate(release));
    transcript.outcome("report on a finished container", report());
    user.kill(owner.application);
    user.kill(stranger.application);
}

/// The connections were opened in time, so the calls get past authentication.
fn after_the_end(addresses: Addresses, user: &User, transcript: &mut Transcript) {
    let finished = Master::registered(addresses, user);
    transcript.result("finish", finished.finish());
    let killed = Master::registered(addresses, user);
    user.kill(killed.application);
    user.observer.wait_until_idle();

    for (state, mut master) in [("finished", finished), ("killed", killed)] {
        transcript.outcome(&format!("allocate, {state}"), master.allocate(Default::default()));
        transcript.outcome(&format!("register, {state}"), master.register());
        transcript.result(&format!("finish, {state}"), master.finish());
    }
}
