//! What nodes of both modes must do under either ResourceManager.

use std::fs;
use std::time::Duration;

use hadoop_proto::methods::SignalToContainerOnNode;
use hadoop_proto::yarn::*;
use nm_shim::{Run, SimOptions, SimulatedCluster, exit_status};
use ryarn_rig::{Addresses, Observer, STEP_DEADLINE, Sandbox};
use ryarn_rig::{files_under, is_alive, listening_addresses, wait_for, wait_until};

use crate::support::{Master, block_on, shell, start_node, submit};

pub fn simulated_nodes_run_an_application(addresses: Addresses) {
    let options = SimOptions { max_connections: Some(7), ..SimOptions::new(20, 4096, 4) };
    let cluster = block_on(SimulatedCluster::start(addresses.tracker, options)).unwrap();
    assert_eq!((cluster.listening_nodes(), cluster.connections()), (20, 7));
    let observer = Observer::connect(addresses.client);
    for node in cluster.node_ids() {
        observer.wait_for_node(&node.to_string(), NodeStateProto::NsRunning);
    }

    let application = submit(addresses.client, Some(shell("the AM")));
    let am = block_on(cluster.next_launch()).unwrap();
    assert_eq!(am.context.command, ["the AM"]);
    assert!(am.env("APP_SUBMIT_TIME_ENV").is_some());
    let mut master = Master::register(addresses, am.amrm_token().unwrap());
    let [timed, finished, stopped, released, left] = master.obtain(5).try_into().unwrap();
    let run = Run { exit_status: 3, ..Run::lasting(Duration::from_millis(100)) };
    cluster.start_container(&timed, run).unwrap();
    for container in [&finished, &stopped, &released, &left] {
        cluster.start_container(container, Run::UNTIL_STOPPED).unwrap();
    }
    assert!(cluster.start_container(&left, run).is_err());
    assert!(cluster.finish_container(finished.node_id.as_ref().unwrap(), &finished.id.unwrap(), 0));
    assert!(cluster.stop_container(stopped.node_id.as_ref().unwrap(), &stopped.id.unwrap()));
    master.release(&released);
    let ends = [&timed, &finished, &stopped].map(|c| master.end_of(c).exit_status());
    assert_eq!(ends, [3, 0, exit_status::KILLED_BY_APPMASTER]);
    let running = || cluster.stats().containers_running;
    wait_until("the released one to be killed", running, |&n| n == 2);

    master.finish();
    am.finish(0, "");
    observer.wait_for_application(&application, YarnApplicationStateProto::Finished);
    wait_until("the last one to be cleaned up", running, |&n| n == 0);
    observer.wait_until_idle();
    let stats = cluster.stats();
    assert_eq!((stats.containers_started, stats.containers_killed), (6, 3));
    assert_eq!((stats.errors, stats.resyncs), (0, 0));
    assert_eq!(stats.heartbeat_round_trip_us.len(), stats.heartbeats);

    assert_eq!(block_on(cluster.shutdown(STEP_DEADLINE)), 0);
    for node in cluster.node_ids() {
        observer.wait_for_node(&node.to_string(), NodeStateProto::NsShutdown);
    }
}

pub fn a_real_node_runs_processes(sandbox: &Sandbox, addresses: Addresses) {
    let (mut node, id) = start_node(sandbox, addresses, |command| {
        command.args(["--memory-mb", "6144"]).env("SECRET", "kept")
    });
    assert_eq!(listening_addresses(node.pid()), [id.parse().unwrap()]);
    let observer = Observer::connect(addresses.client);
    assert_eq!(observer.node(&id).unwrap().capability.unwrap().memory(), 6144);

    let application = submit(addresses.client, Some(shell("echo no AM here >&2; exit 9")));
    let report = observer.wait_for_application(&application, YarnApplicationStateProto::Failed);
    assert!(report.diagnostics().contains("no AM here"), "{report:?}");

    let mut master = Master::unmanaged(addresses);
    check_environment(sandbox, &mut master, &id);
    check_exit_statuses(&mut master);
    check_kills(sandbox, &mut master);
    let (_, abandoned) = run_for_ever(sandbox, &mut master, "abandoned");
    master.finish();
    wait_until_dead(abandoned);
    let local = || fs::read_dir(sandbox.path("node")).unwrap().map(|entry| entry.unwrap().path());
    let local_dir = local().find(|path| !path.ends_with("logs")).unwrap();
    let directories = || fs::read_dir(&local_dir).unwrap().count();
    wait_until("the applications' files to go", directories, |&n| n == 0);

    let mut master = Master::unmanaged(addresses);
    let (last, pid) = run_for_ever(sandbox, &mut master, "last");
    assert!(node.terminate().status.success());
    wait_until_dead(pid);
    observer.wait_for_node(&id, NodeStateProto::NsShutdown);
    assert_eq!(master.end_of(&last).exit_status(), exit_status::ABORTED);
    assert_eq!(local().collect::<Vec<_>>(), [sandbox.path("node/logs")]);
    master.finish();
}

fn check_environment(sandbox: &Sandbox, master: &mut Master, node: &str) {
    let mut context = shell(
        "echo {{CONTAINER_ID}} $NM_HOST:$NM_PORT $USER $WORDS ${SECRET:-unset}; \
         stat -c %a $HADOOP_TOKEN_FILE_LOCATION; echo $LOG_DIRS > <LOG_DIR>/stderr",
    );
    context.environment.push(StringStringMapProto {
        key: Some("WORDS".to_owned()),
        value: Some("{{USER}}<CPS>bob".to_owned()),
    });
    let container = master.run(context);
    assert_eq!(master.end_of(&container).exit_status(), 0);
    let id = container.id.unwrap().to_string();
    let mut logs = files_under(&sandbox.path("node/logs"));
    logs.retain(|path| path.parent().unwrap().ends_with(&id));
    let [stderr, stdout] = [0, 1].map(|index| fs::read_to_string(&logs[index]).unwrap());
    assert_eq!(stdout, format!("{id} {node} alice alice:bob unset\n600\n"));
    assert_eq!(stderr.trim_end(), logs[0].parent().unwrap().to_str().unwrap());
}

fn check_exit_statuses(master: &mut Master) {
    let mut remote = shell("true");
    remote.local_resources.push(StringLocalResourceMapProto {
        key: Some("job.jar".to_owned()),
        value: Some(LocalResourceProto {
            resource: Some(UrlProto { scheme: Some("hdfs".to_owned()), ..Default::default() }),
            ..Default::default()
        }),
    });
    let cases = [
        (shell("exit 7"), 7, "status 7"),
        (shell("no-such-program"), 127, "no-such-program"),
        (shell("kill -9 $JVM_PID"), 137, "status 137"),
        (remote, exit_status::INVALID, "\"job.jar\" cannot be localised"),
    ];
    for (context, code, words) in cases {
        let container = master.run(context);
        let status = master.end_of(&container);
        assert_eq!(status.exit_status(), code, "{status:?}");
        assert!(status.diagnostics().contains(words), "{status:?}");
    }
}

fn check_kills(sandbox: &Sandbox, master: &mut Master) {
    let (stopped, pid) = run_for_ever(sandbox, master, "stopped");
    let (node, id) = (master.node_of(&stopped), stopped.id.unwrap());
    assert_eq!(node.status(id).unwrap().state(), ContainerStateProto::CRunning);
    node.stop(id).unwrap();
    let status = master.end_of(&stopped);
    assert_eq!(status.exit_status(), exit_status::KILLED_BY_APPMASTER);
    wait_until_dead(pid);

    let (signalled, pid) = run_for_ever(sandbox, master, "signalled");
    let request = SignalContainerRequestProto {
        container_id: signalled.id.unwrap(),
        command: SignalContainerCommandProto::ForcefulShutdown.into(),
    };
    node.0.call::<SignalToContainerOnNode>(&request).unwrap();
    assert_eq!(master.end_of(&signalled).exit_status(), 137);
    wait_until_dead(pid);

    let (released, pid) = run_for_ever(sandbox, master, "released");
    master.release(&released);
    wait_until_dead(pid);
}

/// Starts a container that ignores SIGTERM, and gives the id of a process that it has forked.
fn run_for_ever(sandbox: &Sandbox, master: &mut Master, name: &str) -> (ContainerProto, u32) {
    let script = format!("trap '' TERM; sleep 3600 & echo $! > {name}.pid; wait");
    let script = sandbox.script(&format!("{name}.sh"), &script);
    let container = master.run(shell(script.to_str().unwrap()));
    let pid = wait_for("the process to start", || {
        let text = fs::read_to_string(sandbox.path(&format!("{name}.pid")));
        text.unwrap_or_default().trim().parse().map_err(|_| "no id".into())
    });
    (container, pid)
}

#[track_caller]
fn wait_until_dead(pid: u32) {
    wait_until("the process to end", || is_alive(pid), |alive| !alive);
}
