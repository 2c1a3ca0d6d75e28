//! What the tests of this binary share.

use std::path::PathBuf;
use std::process::Command;

use hadoop_proto::yarn::{NodeStateProto, YarnApplicationStateProto};
use ryarn_rig::{
    Implementation, Observer, Outcome, Process, ResourceManager, STEP_DEADLINE, Sandbox, Setup,
    wait_until,
};
use serde_json::Value;

pub const RYARN: &str = env!("CARGO_BIN_EXE_ryarn");

/// A running `ryarn load`.
pub struct Load {
    pub process: Process,
    json: PathBuf,
}

/// Against ryarn, unless `RYARN_TEST_RM` says otherwise.
pub fn setup(name: &str) -> Setup {
    setup_of(name, Implementation::from_env(RYARN))
}

pub fn setup_of(name: &str, implementation: Implementation) -> Setup {
    let sandbox = match implementation {
        Implementation::Stock => Sandbox::exclusive(name),
        Implementation::Ryarn(_) => Sandbox::new(name),
    };
    let mut setup = Setup::new(&sandbox, implementation);
    let heartbeat = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
    setup.conf.yarn.set(heartbeat, 100);
    setup
}

impl Load {
    /// With AMs that call every 100 ms.
    pub fn start(setup: &Setup, arguments: &str) -> Self {
        Self::start_as_written(setup, &format!("--poll 100ms {arguments}"))
    }

    /// Runs in the sandbox's directory, on the setup's configuration.
    pub fn start_as_written(setup: &Setup, arguments: &str) -> Self {
        let json = setup.sandbox.path("report.json");
        let mut command = Command::new(RYARN);
        command.args(["load", "--conf"]).arg(setup.conf_dir());
        command.arg("--json").arg(&json);
        let process = (setup.sandbox).spawn("load", command.args(arguments.split_whitespace()));
        Self { process, json }
    }

    /// Waits until its progress lines show that it holds so many containers.
    pub fn wait_until_holding(&mut self, containers: u32) {
        self.wait_for_progress(&format!(" {containers} held"));
    }

    /// Waits until it has run for a second.
    pub fn wait_until_running(&mut self) {
        self.wait_for_progress(" held");
    }

    fn wait_for_progress(&mut self, text: &str) {
        let log = || {
            self.process.assert_running();
            self.process.log()
        };
        wait_until("the containers", log, |log| log.contains(text));
    }

    pub fn wait(&mut self) -> Outcome {
        self.process.wait(STEP_DEADLINE)
    }

    /// Waits for exit code 0, and gives the report.
    #[track_caller]
    pub fn succeed(&mut self) -> Value {
        let outcome = self.wait();
        assert!(outcome.status.success(), "{outcome:#?}");
        self.report()
    }

    pub fn report(&self) -> Value {
        serde_json::from_slice(&std::fs::read(&self.json).unwrap()).unwrap()
    }
}

#[track_caller]
pub fn count(value: &Value) -> u64 {
    value.as_u64().expect("a count")
}

/// Waits until no application is alive, no node is active, and nothing is allocated.
pub fn assert_left_clean(manager: &ResourceManager) {
    use YarnApplicationStateProto::{Failed, Finished, Killed};
    let observer = Observer::connect(manager.addresses().client);
    let left = || {
        let (mut applications, mut nodes) = (observer.applications(), observer.nodes());
        applications.retain(|a| !matches!(a.yarn_application_state(), Finished | Failed | Killed));
        nodes.retain(|node| node.node_state() != NodeStateProto::NsShutdown);
        (applications.len(), nodes.len())
    };
    wait_until("applications and nodes to go", left, |&left| left == (0, 0));
    observer.wait_until_idle();
}
