//! Brings applications and nodes into known states, and records what `yarn` says about them.

use hadoop_proto::yarn::{
    NodeStateProto, YarnApplicationAttemptStateProto, YarnApplicationStateProto,
};
use ryarn_rig::{Cluster, Driver, Implementation, Observer, Sandbox, wait_until};

use super::normalise::Normaliser;
use crate::support::{FOREVER, running_pids, two_nodes};

const QUEUES: [(&str, &str); 10] = [
    ("queues", "default,teams"),
    ("default.capacity", "25"),
    ("teams.capacity", "75"),
    ("teams.maximum-capacity", "90"),
    ("teams.queues", "batch,closed"),
    ("teams.batch.capacity", "80"),
    ("teams.batch.user-limit-factor", "2"),
    ("teams.closed.capacity", "20"),
    ("teams.closed.maximum-capacity", "50"),
    ("teams.closed.state", "STOPPED"),
];

/// The AM container hands its tokens to the driver, which acts as the AM, and waits to be let go.
const AM_SCRIPT: &str = r#"cp "$HADOOP_TOKEN_FILE_LOCATION" "$1.partial"
mv "$1.partial" "$1.tokens"
until [ -e "$1.exit" ]; do sleep 0.1; done"#;

/// Returns the transcript as printed, and normalised.
pub fn run(sandbox: &Sandbox, name: &str, implementation: Implementation) -> (String, String) {
    let mut setup = crate::support::setup_in(sandbox, implementation);
    setup.name = name.to_owned();
    for (key, value) in QUEUES {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    let cluster = Cluster::start(setup, &two_nodes());
    let mut scenario = Scenario {
        name: name.to_owned(),
        driver: Driver::start(&cluster, "alice"),
        observer: cluster.observer(),
        normaliser: Normaliser::new(&cluster),
        cluster,
        raw: String::new(),
        normalised: String::new(),
    };
    scenario.play();
    (scenario.raw, scenario.normalised)
}

struct Scenario {
    name: String,
    driver: Driver,
    observer: Observer,
    normaliser: Normaliser,
    cluster: Cluster,
    raw: String,
    normalised: String,
}

impl Scenario {
    fn play(&mut self) {
        self.yarn(&["application -list", "node -list", "queue -status root"]);
        let finished = self.finished_application();
        let killed = self.killed_application();
        let refused = self.driver.submit(&["name=refused", "queue=nowhere", "command=true"]);
        let (running, task) = self.running_application();
        let unknown = format!("{}9999", running.trim_end_matches(char::is_numeric));

        self.lists_of_applications();
        for application in [&running, &finished, &killed, &refused, &unknown] {
            self.reports_on(application);
        }
        for application in [&finished, &killed, &refused, &unknown] {
            self.yarn(&[&format!("application -kill {application}")]);
        }
        self.yarn(&[&format!("container -status {}", &task["container"])]);
        self.nodes(&task["node"]);
        self.queues();
        self.after_the_work(&running);
    }

    fn finished_application(&mut self) -> String {
        let id = self.start_application("finished", &["type=ETL", "tags=nightly"]);
        self.driver.call(&[
            "finish",
            &id,
            "SUCCEEDED",
            "All rows loaded",
            "http://history.invalid:4244/job",
        ]);
        self.cluster.sandbox().file(&format!("{}-finished.exit", self.name), "");
        let state = || self.observer.attempts(&id)[0].yarn_application_attempt_state();
        wait_until("the AM to exit", state, |state| {
            *state == YarnApplicationAttemptStateProto::AppAttemptFinished
        });
        self.observer.wait_until_idle();
        id
    }

    fn killed_application(&mut self) -> String {
        let id = self
            .start_application("killed", &["queue=root.teams.batch", "type=ETL", "tags=urgent"]);
        self.yarn(&[&format!("application -kill {id}")]);
        self.observer.wait_until_idle();
        id
    }

    /// The sizes put the AM and the task on different nodes, wherever the AM lands.
    fn running_application(&mut self) -> (String, ryarn_rig::Event) {
        let id = self
            .start_application("running", &["queue=batch", "memory=3072", "tags=nightly,urgent"]);
        let task = self.driver.run_container(&id, 1500, FOREVER);
        running_pids(&self.cluster, &task["container"]);
        // On the way, the task may have been reserved on the AM's node.
        let statistics = || self.observer.queue("root").queue_statistics.unwrap();
        wait_until("reservations to go", statistics, |root| root.reserved_containers() == 0);
        (id, task)
    }

    fn start_application(&mut self, name: &str, options: &[&str]) -> String {
        let sandbox = self.cluster.sandbox();
        let files = format!("{}-{name}", self.name);
        let command = format!(
            "command={} {files}",
            sandbox.script(&format!("{files}.sh"), AM_SCRIPT).display()
        );
        let id =
            self.driver.submit(&[&[format!("name={name}").as_str(), &command], options].concat());
        let tokens = sandbox.path(&format!("{files}.tokens"));
        wait_until("the AM container to start", || tokens.exists(), |&exists| exists);
        self.driver.call(&["register", &id, tokens.to_str().unwrap()]);
        let report = || self.observer.application(&id);
        wait_until("the AM's progress to show", report, |report| {
            report.yarn_application_state() == YarnApplicationStateProto::Running
                && report.progress() > 0.0
        });
        id
    }

    fn lists_of_applications(&mut self) {
        self.yarn(&[
            "application -list",
            "application -list -appStates ALL",
            "application -list -appStates FINISHED,KILLED",
            "application -list -appStates FAILED",
            "application -list -appStates ALL -appTypes etl",
            "application -list -appStates ALL -appTypes SPARK",
            "application -list -appStates ALL -appTags urgent",
            "application -list -appStates ALL -appTags nightly,other -appTypes YARN",
        ]);
    }

    fn reports_on(&mut self, application: &str) {
        let numbers = application.trim_start_matches("application_");
        self.yarn(&[
            &format!("application -status {application}"),
            &format!("applicationattempt -list {application}"),
            &format!("applicationattempt -status appattempt_{numbers}_000001"),
            &format!("applicationattempt -status appattempt_{numbers}_000009"),
            &format!("container -list appattempt_{numbers}_000001"),
            &format!("container -status container_{numbers}_01_000001"),
            &format!("container -status container_{numbers}_01_999999"),
        ]);
    }

    fn nodes(&mut self, task_node: &str) {
        let mut nodes = self.cluster.nodes.iter().map(|node| node.id());
        let am_node = nodes.find(|node| node != task_node).unwrap();
        self.yarn(&[
            "node -list",
            "node -list -all",
            "node -list -showDetails",
            "node -list -states LOST,UNHEALTHY",
            &format!("node -status {am_node}"),
            &format!("node -status {task_node}"),
            "node -status nowhere.invalid:1",
        ]);
    }

    fn queues(&mut self) {
        for queue in ["root", "default", "teams", "batch", "root.teams.batch", "closed", "nowhere"]
        {
            self.yarn(&[&format!("queue -status {queue}")]);
        }
        self.yarn(&[
            "queue -list all",
            "queue -list teams",
            "queue -list batch",
            "queue -list nowhere",
        ]);
    }

    fn after_the_work(&mut self, running: &str) {
        self.yarn(&[&format!("application -kill {running}")]);
        self.observer.wait_until_idle();
        self.cluster.nodes[1].shut_down();
        let stopped = self.cluster.nodes[1].id();
        self.observer.wait_for_node(&stopped, NodeStateProto::NsShutdown);
        self.yarn(&[
            "node -list",
            "node -list -all -showDetails",
            &format!("node -status {stopped}"),
            "queue -list all",
        ]);
    }

    fn yarn(&mut self, commands: &[&str]) {
        for command in commands {
            let entry = format!("$ yarn {command}\n{}\n", self.driver.yarn(command));
            self.normalised += &self.normaliser.normalise(&entry);
            self.raw += &entry;
        }
    }
}
