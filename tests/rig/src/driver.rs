//! One JVM that runs many `yarn` commands and acts as AMs, through Hadoop's own client classes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::ops::Index;
use std::process::ChildStdin;
use std::sync::mpsc::{self, Receiver};

use crate::{Cluster, Process, STEP_DEADLINE, wait_for};

/// Starts the line that ends a reply; `ok` or an error follows.
const END_OF_REPLY: &str = "#end ";

/// The program `ryarn.Driver`, whose source lists its commands.
pub struct Driver {
    input: ChildStdin,
    output: Receiver<String>,
    _process: Process,
}

/// Something that an AM was told, such as `completed`, with its details by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The first word of the line.
    pub kind: String,
    details: BTreeMap<String, String>,
}

impl Driver {
    /// Starts the driver as `user`.
    pub fn start(cluster: &Cluster, user: &str) -> Self {
        let mut command = cluster.java("ryarn.Driver");
        if let Some(kdc) = &cluster.resource_manager.setup().kdc {
            command.env("KRB5CCNAME", kdc.tickets(user));
        }
        let mut process =
            cluster.sandbox().spawn_piped("driver", command.env("HADOOP_USER_NAME", user));
        let input = process.child.stdin.take().expect("a pipe");
        let stdout = process.child.stdout.take().expect("a pipe");
        let (sender, output) = mpsc::channel();
        let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self { input, output, _process: process }
    }

    /// Runs one command and returns its lines of output. Panics if it throws.
    #[track_caller]
    pub fn call(&mut self, words: &[&str]) -> Vec<String> {
        writeln!(self.input, "{}", words.join("\t")).expect("the driver has ended");
        let mut lines = Vec::new();
        loop {
            let line = self.output.recv_timeout(STEP_DEADLINE);
            let line = line
                .unwrap_or_else(|error| panic!("no answer from the driver to {words:?}: {error}"));
            match line.strip_prefix(END_OF_REPLY) {
                Some("ok") => return lines,
                Some(error) => panic!("{words:?} failed: {error}"),
                None => lines.push(line),
            }
        }
    }

    /// Runs a `yarn` command, and returns what it prints with a last line that tells how it ended.
    #[track_caller]
    pub fn yarn(&mut self, command: &str) -> String {
        let words: Vec<&str> = ["yarn"].into_iter().chain(command.split(' ')).collect();
        self.call(&words).iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// Submits an application with `key=value` options, and returns its id.
    #[track_caller]
    pub fn submit(&mut self, options: &[&str]) -> String {
        self.call(&[&["submit"], options].concat()).remove(0)
    }

    /// The events of one kind that the application's AM has had so far.
    #[track_caller]
    pub fn events(&mut self, application: &str, kind: &str) -> Vec<Event> {
        let lines = self.call(&["events", application]);
        let events = lines.iter().map(|line| Event::parse(line));
        events.filter(|event| event.kind == kind).collect()
    }

    /// Waits for an event of the given kind and details.
    #[track_caller]
    pub fn wait_for_event(
        &mut self,
        application: &str,
        kind: &str,
        details: &[(&str, &str)],
    ) -> Event {
        wait_for(&format!("the event {kind} {details:?}"), || {
            let events = self.events(application, kind);
            let matches =
                |event: &&Event| details.iter().all(|(name, value)| event[name] == **value);
            events.iter().find(matches).cloned().ok_or_else(|| format!("{events:?}"))
        })
    }

    /// Asks for one container, waits for it and starts `command` in it. Returns its `allocated`
    /// event.
    #[track_caller]
    pub fn run_container(&mut self, application: &str, memory_mb: i64, command: &str) -> Event {
        let request = self.call(&["ask", application, &memory_mb.to_string()]).remove(0);
        let container = self.wait_for_event(application, "allocated", &[("request", &request)]);
        self.call(&["start", application, &container["container"], command]);
        container
    }
}

impl Event {
    fn parse(line: &str) -> Self {
        let mut words = line.split('\t');
        let kind = words.next().unwrap_or_default().to_owned();
        let pairs = words.filter_map(|word| word.split_once('='));
        let details = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { kind, details }
    }
}

impl Index<&str> for Event {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.details.get(name).unwrap_or_else(|| panic!("{self:?} has no {name}"))
    }
}
