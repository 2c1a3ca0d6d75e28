//! DistributedShell's AM is killed while its tasks run.

use std::path::PathBuf;
use std::time::Duration;

use hadoop_proto::yarn::YarnApplicationAttemptStateProto as AttemptState;
use ryarn_rig::{Cluster, HEARTBEAT_MS, JOB_DEADLINE, Process, command_line, kill, wait_until};

use crate::support::{
    assert_succeeded, file_names, running_pids, setup, two_nodes, wait_until_dead,
};

const TASKS: usize = 2;

#[test]
#[ignore = "long: left out to keep CI short"]
fn a_killed_am_is_retried_and_its_job_succeeds() {
    let cluster = Cluster::start(setup("am-retry"), &two_nodes());
    the_second_attempt_starts_afresh(&cluster);
    the_second_attempt_takes_over_kept_containers(&cluster);
}

fn the_second_attempt_starts_afresh(cluster: &Cluster) {
    let job = Job::start(cluster, "afresh", &[]);
    let first_tasks = job.started(TASKS);
    let pids: Vec<u32> = first_tasks.iter().flat_map(|task| running_pids(cluster, task)).collect();

    job.kill_am_and_wait_for_the_next();
    wait_until_dead(&pids);
    let mut second_tasks = job.started(2 * TASKS);
    second_tasks.retain(|task| !first_tasks.contains(task));

    assert!(second_tasks.iter().all(|task| task.contains("_02_")), "{second_tasks:?}");
    assert_eq!(job.finish(), second_tasks);
}

fn the_second_attempt_takes_over_kept_containers(cluster: &Cluster) {
    let job = Job::start(cluster, "kept", &["-keep_containers_across_application_attempts"]);
    let tasks = job.started(TASKS);
    // Only containers that their node has reported are kept, and no report tells when that is.
    std::thread::sleep(Duration::from_millis(5 * HEARTBEAT_MS));

    job.kill_am_and_wait_for_the_next();

    let started = job.dir.join("started");
    assert_eq!(job.finish(), tasks);
    assert_eq!(file_names(&started), tasks);
}

/// A job whose tasks note their start, wait for a signal, and note their end.
struct Job<'a> {
    cluster: &'a Cluster,
    name: &'a str,
    id: String,
    dir: PathBuf,
    client: Process,
}

impl<'a> Job<'a> {
    fn start(cluster: &'a Cluster, name: &'a str, options: &[&str]) -> Self {
        let body = format!(
            "cd {name}
             mkdir -p started ended
             touch started/$CONTAINER_ID
             until [ -e go ]; do sleep 0.1; done
             touch ended/$CONTAINER_ID"
        );
        let task = cluster.sandbox().script(&format!("{name}/task.sh"), &body);
        let tasks = TASKS.to_string();
        let args =
            ["-appname", name, "-num_containers", &tasks, "-shell_command", task.to_str().unwrap()];
        let client = cluster.distributed_shell(&[&args, options].concat());
        let id = cluster.observer().wait_for_application_named(name);
        Self { cluster, name, id, dir: cluster.sandbox().path(name), client }
    }

    fn started(&self, count: usize) -> Vec<String> {
        let started = || file_names(&self.dir.join("started"));
        wait_until(&format!("{count} tasks to have started"), started, |tasks| tasks.len() == count)
    }

    fn kill_am_and_wait_for_the_next(&self) {
        let observer = self.cluster.observer();
        let container = observer.attempts(&self.id)[0].am_container_id.unwrap().to_string();
        let is_java = |&pid: &u32| {
            command_line(pid).first().is_some_and(|program| program.ends_with("/java"))
        };
        kill(
            running_pids(self.cluster, &container).into_iter().find(is_java).expect("the AM's JVM"),
        );

        let states = || {
            let attempts = observer.attempts(&self.id);
            attempts
                .iter()
                .map(|attempt| attempt.yarn_application_attempt_state())
                .collect::<Vec<_>>()
        };
        let expected = [AttemptState::AppAttemptFailed, AttemptState::AppAttemptRunning];
        wait_until("a second attempt", states, |states| *states == expected);
        let diagnostics = observer.attempts(&self.id)[0].diagnostics().to_owned();
        assert!(diagnostics.contains("137"), "the exit code is missing: {diagnostics}");
    }

    /// Lets the tasks end, checks that the job succeeds, and returns the tasks that ended.
    fn finish(mut self) -> Vec<String> {
        std::fs::write(self.dir.join("go"), "").unwrap();
        self.client.succeed(JOB_DEADLINE);
        let report = assert_succeeded(self.cluster, self.name);
        assert_eq!(report.current_application_attempt_id.unwrap().attempt_id(), 2);
        file_names(&self.dir.join("ended"))
    }
}
