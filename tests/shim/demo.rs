//! `ryarn demo`.

use std::net::TcpListener;
use std::process::Command;

use ryarn_rig::{Outcome, Process, STEP_DEADLINE, Sandbox, listening_addresses, wait_until};

use crate::support::RYARN;

const TMP: &str = "a 'temporary' $dir";

fn start(sandbox: &Sandbox, args: &[&str]) -> Process {
    let mut command = Command::new(RYARN);
    command.env_clear().env("PATH", sandbox.dir("no-programs"));
    command.env("TMPDIR", sandbox.dir(TMP));
    sandbox.spawn("demo", command.arg("demo").args(args))
}

/// Waits for the end, and checks that no file and no process is left.
fn end(sandbox: &Sandbox, mut demo: Process) -> Outcome {
    let outcome = demo.wait(STEP_DEADLINE);
    assert_eq!(sandbox.path(TMP).read_dir().unwrap().count(), 0);
    wait_until("no process to be left", || sandbox.pids(), Vec::is_empty);
    outcome
}

#[test]
fn it_succeeds_without_java_while_the_standard_ports_are_taken() {
    // A port that cannot be had is taken already, which serves as well.
    let _ports = [8030, 8031, 8032, 8033, 8088].map(|port| TcpListener::bind(("127.0.0.1", port)));
    let sandbox = Sandbox::new("demo");
    let outcome = end(&sandbox, start(&sandbox, &[]));
    assert!(outcome.status.success(), "{outcome:?}");
    assert_eq!(outcome.stderr, "");
    assert_eq!(outcome.stdout.matches("Hello from container_").count(), 6);
    assert!(outcome.stdout.contains("Web UI           http://127.0.0.1:"));
    assert!(outcome.stdout.contains("6 of 6 containers succeeded"));
}

#[test]
fn arguments_reach_the_program_as_they_were_given() {
    let sandbox = Sandbox::new("demo-words");
    let word = r#"it's "$HOME" {{USER}} <CPS> `x` \"#;
    let args = ["--containers", "20", "--", "printf", "got %s|%s|", word, ""];
    let outcome = end(&sandbox, start(&sandbox, &args));
    assert!(outcome.status.success(), "{outcome:?}");
    assert_eq!(outcome.stdout.matches(&format!("got {word}||")).count(), 20);
}

#[test]
fn one_failed_container_fails_it() {
    let sandbox = Sandbox::new("demo-failure");
    let script = "[[ $CONTAINER_ID != *2 ]] || { echo broken >&2; exit 3; }";
    let outcome = end(&sandbox, start(&sandbox, &["--", script]));
    assert_eq!(outcome.status.code(), Some(1));
    for words in [" broken\n", "exit status 3", "5 of 6 containers"] {
        assert!(outcome.stdout.contains(words), "{outcome:?}");
    }
}

#[test]
fn ctrl_c_ends_the_containers_and_leaves_nothing() {
    let sandbox = Sandbox::new("demo-interrupt");
    let pids = sandbox.dir("pids");
    let script = format!("trap '' TERM; : > {pids:?}/$$; exec /bin/sleep 3600");
    let demo = start(&sandbox, &["--", &script]);
    let names = || -> Vec<_> { pids.read_dir().unwrap().map(|e| e.unwrap().file_name()).collect() };
    let names = wait_until("six containers to run", names, |names| names.len() == 6);
    let ports = listening_addresses(demo.pid());
    assert!(ports.len() >= 7 && ports.iter().all(|a| a.ip().is_loopback()), "{ports:?}");

    let interrupt = format!("kill -INT {}", demo.pid());
    assert!(Command::new("bash").args(["-c", &interrupt]).status().unwrap().success());
    assert_eq!(end(&sandbox, demo).status.code(), Some(130));
    for name in names {
        assert!(!ryarn_rig::is_alive(name.to_str().unwrap().parse().unwrap()));
    }
}
