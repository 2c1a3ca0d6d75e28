//! Takes out of a command's output what differs between two runs: times, addresses, figures
//! that depend on time or on measurement, and the order of rows. White space is left as it is.

use regex::Regex;
use ryarn_rig::Cluster;

/// In the order in which they are applied.
const PATTERNS: [(&str, &str); 9] = [
    // An id keeps its sequence numbers, save a task's: reservations use those up.
    (r"(application|appattempt|container)_\d{13}_", "${1}_<cluster>_"),
    (r"(container_<cluster>_\d+_\d+)_0000(0[2-9]|[1-9]\d)", "${1}_<task>"),
    (r"\b\d{13}\b", "<time>"),
    (r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}", "<time>"),
    (r"\w{3} \d\d/\w{3}/\d\d \d\d:\d\d:\d\d:\d+\S*", "<time>"),
    (
        r"(Aggregate Resource Allocation : )\d+ MB-seconds, \d+ vcore-seconds",
        "${1}<n> MB-seconds, <n> vcore-seconds",
    ),
    (r"PMem:-?\d+ MB, VMem:-?\d+ MB, VCores:\S+", "<utilisation>"),
    (r"\b(localhost|127\.0\.0\.1)\b", "<host>"),
    // Stock 3.5.0 begins this sentence twice.
    (r"Application \S+ submitted by user alice(Application )", "${1}"),
];

pub struct Normaliser {
    rules: Vec<(Regex, String)>,
}

impl Normaliser {
    /// A port becomes its role, so that one server's address cannot pass for another's.
    pub fn new(cluster: &Cluster) -> Self {
        let mut ports = vec![(cluster.resource_manager.addresses().web, "rm-http")];
        for node in &cluster.nodes {
            ports.extend([(node.address(), "node"), (node.web_address(), "node-http")]);
        }
        Self::with_ports(ports.iter().map(|(address, role)| (address.port(), *role)))
    }

    fn with_ports<'a>(ports: impl Iterator<Item = (u16, &'a str)>) -> Self {
        let fixed = PATTERNS.map(|(pattern, text)| (pattern.to_owned(), text.to_owned()));
        let ports =
            ports.map(|(port, role)| (format!(r"<host>:{port}\b"), format!("<host>:<{role}>")));
        let compile = |(pattern, text): (String, String)| (Regex::new(&pattern).unwrap(), text);
        Self { rules: fixed.into_iter().chain(ports).map(compile).collect() }
    }

    /// Normalises one command with its output.
    pub fn normalise(&self, entry: &str) -> String {
        let mut text = entry.to_owned();
        for (pattern, replacement) in &self.rules {
            text = pattern.replace_all(&text, replacement).into_owned();
        }
        sort_rows(&text)
    }
}

/// Sorts each run of table rows. A node's details stay with its row.
fn sort_rows(text: &str) -> String {
    let mut records: Vec<String> = Vec::new();
    for line in text.split_inclusive('\n') {
        let is_detail = line.starts_with('\t') || line.starts_with("Detailed Node Information");
        match records.last_mut() {
            Some(last) if is_detail => *last += line,
            _ => records.push(line.to_owned()),
        }
    }
    for rows in records.chunk_by_mut(|one, next| is_row(one) && is_row(next)) {
        rows.sort();
    }
    records.concat()
}

fn is_row(record: &str) -> bool {
    let starts = ["application_", "appattempt_", "container_", "<host>:"];
    let is_queue_row = record.starts_with('|') && record.contains("root.");
    is_queue_row || starts.iter().any(|start| record.trim_start().starts_with(start))
}

#[test]
fn only_what_varies_between_runs_is_taken_out() {
    let normaliser = Normaliser::with_ports([(20001, "node")].into_iter());
    let printed = "Total:2\n\
        container_1700000000000_0002_01_000003\tlocalhost:20001\t1700000000123\n\
        container_1700000000000_0002_01_000001\t127.0.0.1:20002\t0\n\
        [exit 0]\n";
    let expected = "Total:2\n\
        container_<cluster>_0002_01_000001\t<host>:20002\t0\n\
        container_<cluster>_0002_01_<task>\t<host>:<node>\t<time>\n\
        [exit 0]\n";
    assert_eq!(normaliser.normalise(printed), expected);
}
