//! Under the other two policies, with ACLs and labels off.

use hadoop_proto::yarn::*;
use ryarn_peers::pretend::{Master, ask};
use ryarn_rig::wait_until;

use super::Run;

const ALLOCATIONS: &str = r#"<allocations>
  <queue name="root">
    <aclSubmitApps> </aclSubmitApps>
    <aclAdministerApps> </aclAdministerApps>
    <queue name="default">
      <weight>3</weight>
      <aclSubmitApps> staff</aclSubmitApps>
    </queue>
    <queue name="b">
      <minResources>1024 mb, 1 vcores</minResources>
      <maxResources>4096 mb, 2 vcores</maxResources>
      <maxRunningApps>5</maxRunningApps>
      <allowPreemptionFrom>false</allowPreemptionFrom>
      <aclAdministerApps>alice</aclAdministerApps>
    </queue>
    <queue name="closed"><weight>0.5</weight></queue>
  </queue>
  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="default"/>
  </queuePlacementPolicy>
</allocations>
"#;

pub fn play(run: &mut Run) {
    let id = restart_with(run, "fair.FairScheduler");
    run.yarn("alice", "rmadmin -addToClusterNodeLabels gpu");
    run.yarn("alice", "cluster --list-node-labels");
    for queue in ["root", "default", "root.b", "nowhere"] {
        run.yarn("alice", &format!("queue -status {queue}"));
        run.note_queue(queue);
    }
    run.note_rights("alice");
    for change in [
        "-changeQueue closed",
        "-changeQueue nowhere",
        "-changeQueue b",
        "-updatePriority 1",
        "-updateLifetime 3600",
    ] {
        run.yarn("alice", &format!("application -appId {id} {change}"));
        run.note_place(id);
    }
    let file = ALLOCATIONS.replace("<weight>3<", "<weight>2<");
    run.change_files(|conf| drop(conf.files.insert("fair-scheduler.xml".into(), file)));
    run.yarn("alice", "rmadmin -refreshQueues");
    run.note("weight", run.queue("default").unwrap().weight);

    let id = restart_with(run, "fifo.FifoScheduler");
    run.yarn("alice", "queue -status default");
    run.note_queue("default");
    run.note_queue("anything");
    run.note_rights("bob");
    run.yarn("alice", &format!("application -appId {id} -changeQueue b"));
    run.yarn("alice", "rmadmin -refreshQueues");
}

/// Starts again under another policy, with one node and one application that has a container.
fn restart_with(run: &mut Run, class: &str) -> ApplicationIdProto {
    let package = "org.apache.hadoop.yarn.server.resourcemanager.scheduler";
    run.change_files(|conf| {
        conf.yarn
            .set("yarn.resourcemanager.scheduler.class", format!("{package}.{class}"))
            .remove("yarn.acl.enable")
            .remove("yarn.node-labels.enabled");
        conf.files.insert("fair-scheduler.xml".into(), ALLOCATIONS.into());
    });
    run.cluster.resource_manager.restart();
    let mut node = run.node(1);
    let mut master = Master::registered(run.addresses, &run.alice());
    master.obtain(&mut node, ask(2048, 1));
    // The Fair Scheduler brings its figures up to date in the background.
    let has_settled = |root: &QueueInfoProto| {
        let statistics = root.queue_statistics;
        root.current_capacity() > 0.0
            && statistics.is_none_or(|statistics| statistics.available_memory_mb() == 6144)
    };
    wait_until("the shares", || run.queue("root").unwrap(), has_settled);
    master.application
}
