//! Under the Capacity Scheduler, with ACLs on.

use hadoop_proto::methods;
use hadoop_proto::yarn::*;
use ryarn_peers::pretend::{Master, first_attempt};
use ryarn_rig::{Conf, wait_until};

use super::{Run, labels};

const GROUPS: &str = "hadoop.user.group.static.mapping.overrides";

pub fn configure(conf: &mut Conf) {
    conf.core
        .set(GROUPS, "alice=staff,guests;bob=guests;carol=ops;dave=;erin=wheel;observer=wheel");
    conf.yarn
        .set("yarn.acl.enable", true)
        .set("yarn.admin.acl", " wheel")
        .set("yarn.node-labels.enabled", true)
        .set("yarn.cluster.max-application-priority", 5);
    for (key, value) in [
        ("queues", "default,b,closed"),
        ("acl_submit_applications", " "),
        ("acl_administer_queue", " "),
        ("accessible-node-labels.gpu.capacity", "100"),
        ("default.capacity", "50"),
        ("default.acl_submit_applications", " staff"),
        ("default.accessible-node-labels", " "),
        ("b.capacity", "25"),
        ("b.acl_submit_applications", "alice"),
        ("b.acl_administer_queue", " ops"),
        ("b.maximum-application-lifetime", "7200"),
        ("b.accessible-node-labels", "gpu"),
        ("b.accessible-node-labels.gpu.capacity", "100"),
        ("b.max-parallel-apps", "7"),
        ("closed.capacity", "25"),
        ("closed.accessible-node-labels", " "),
    ] {
        set_queue(conf, key, value);
    }
}

pub fn set_queue(conf: &mut Conf, key: &str, value: &str) {
    conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
}

pub fn play(run: &mut Run) {
    let _node = run.node(1);
    labels::play(run);
    let alice = run.alice();
    let mut context = alice.new_application();
    context.am_container_spec = Some(ContainerLaunchContextProto {
        application_ac_ls: vec![ApplicationAclMapProto {
            access_type: Some(ApplicationAccessTypeProto::AppaccessViewApp.into()),
            acl: Some(" guests".to_owned()),
        }],
        ..Default::default()
    });
    let master = Master::connect(run.addresses, &alice, &context);
    master.register().unwrap();
    let id = master.application;
    alice.observer.wait_for_application(&id.to_string(), YarnApplicationStateProto::Running);
    viewing(run, id);
    changing(run, id);
    refreshing(run, id);
    after_the_end(run, id);
    users(run);
}

fn viewing(run: &mut Run, id: ApplicationIdProto) {
    for user in ["alice", "bob", "carol", "dave", "erin"] {
        run.note_rights(user);
        let report = run.report(user, id);
        let usage = report.app_resource_usage.as_ref().unwrap();
        let attempt = report.current_application_attempt_id.unwrap().attempt_id();
        let shown = (report.host(), report.diagnostics(), report.tracking_url(), attempt);
        run.note(user, (shown, usage.num_used_containers, report.log_aggregation_status));
        let attempts = GetApplicationAttemptsRequestProto { application_id: Some(id) };
        let attempts = run.call::<methods::GetApplicationAttempts>(user, &attempts);
        run.note("attempts", attempts.map(|reply| reply.application_attempts.len()));
        let containers =
            GetContainersRequestProto { application_attempt_id: Some(first_attempt(id)) };
        run.note("containers", run.call::<methods::GetContainers>(user, &containers));
        // ALL, VIEWABLE and OWN.
        let listed = [0, 1, 2].map(|scope| {
            let request = GetApplicationsRequestProto { scope: Some(scope), ..Default::default() };
            let reply = run.call::<methods::GetApplications>(user, &request);
            reply.unwrap().applications.len()
        });
        run.note("listed by scope", listed);
        let queue = GetQueueInfoRequestProto {
            queue_name: Some("default".to_owned()),
            include_applications: Some(true),
            ..Default::default()
        };
        let queue = run.call::<methods::GetQueueInfo>(user, &queue).unwrap();
        run.note("listed in the queue", queue.queue_info.unwrap().applications.len());
    }
}

fn changing(run: &mut Run, id: ApplicationIdProto) {
    for (user, change) in [
        ("bob", "-changeQueue b"),
        ("bob", "-updatePriority 1"),
        ("bob", "-updateLifetime 3600"),
        ("carol", "-updatePriority 1"),
        ("alice", "-changeQueue closed"),
        ("alice", "-changeQueue nowhere"),
        ("alice", "-updatePriority 3"),
        ("erin", "-updatePriority 9"),
        ("alice", "-updateLifetime 36000"),
        ("alice", "-updateLifetime -60"),
        ("alice", "-changeQueue b"),
        ("carol", "-updateLifetime 3600"),
        ("carol", "-updateLifetime 36000"),
    ] {
        run.yarn(user, &format!("application -appId {id} {change}"));
        run.note_place(id);
    }
    run.yarn("bob", &format!("application -kill {id}"));
}

fn refreshing(run: &mut Run, id: ApplicationIdProto) {
    run.change_files(|conf| {
        set_queue(conf, "default.capacity", "25");
        set_queue(conf, "b.capacity", "50");
        set_queue(conf, "b.state", "STOPPED");
        conf.yarn.set("yarn.cluster.max-application-priority", 8);
    });
    run.yarn("alice", "rmadmin -refreshQueues");
    run.yarn("alice", "queue -status b");
    run.yarn("erin", "rmadmin -refreshQueues");
    run.yarn("alice", "queue -status b");
    run.yarn("alice", &format!("application -appId {id} -updatePriority 9"));
    run.yarn("erin", "rmadmin -refreshClusterMaxPriority");
    run.yarn("alice", &format!("application -appId {id} -updatePriority 7"));
    run.note_place(id);

    let good = run.conf.clone();
    for faults in [
        [("default.capacity", "30"), ("b.capacity", "50")],
        // A running queue cannot be deleted.
        [("queues", "default,b"), ("default.capacity", "50")],
    ] {
        run.change_files(|conf| faults.iter().for_each(|(key, value)| set_queue(conf, key, value)));
        run.yarn("erin", "rmadmin -refreshQueues");
        run.yarn("alice", "queue -status default");
        run.change_files(|conf| *conf = good.clone());
    }
}

fn after_the_end(run: &mut Run, id: ApplicationIdProto) {
    run.yarn("carol", &format!("application -kill {id}"));
    let state = || run.queue("b").unwrap().state();
    wait_until("the queue to drain", state, |&state| state == QueueStateProto::QStopped);
    for change in ["-changeQueue default", "-updatePriority 1", "-updateLifetime 3600"] {
        run.yarn("alice", &format!("application -appId {id} {change}"));
    }
    run.note_place(id);
}

fn users(run: &mut Run) {
    run.yarn("erin", "rmadmin -getGroups alice dave root no-such-user");
    run.yarn("alice", "rmadmin -getGroups alice");
    run.yarn("oozie/erin", "rmadmin -getGroups alice");
    run.change_files(|conf| {
        conf.yarn.set("yarn.admin.acl", "alice wheel");
        conf.core
            .set("hadoop.proxyuser.oozie.groups", "wheel,ops")
            .set("hadoop.proxyuser.oozie.hosts", "127.0.0.1");
    });
    run.yarn("erin", "rmadmin -refreshAdminAcls");
    run.yarn("alice", "rmadmin -refreshSuperUserGroupsConfiguration");
    run.yarn("alice", "rmadmin -refreshUserToGroupsMappings");
    for user in ["oozie/erin", "oozie/carol", "oozie/alice"] {
        run.yarn(user, "rmadmin -getGroups alice");
        run.yarn(user, "queue -status closed");
    }
}
