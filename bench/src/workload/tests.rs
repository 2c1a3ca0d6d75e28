use clap::{Args, FromArgMatches};

use super::*;
use crate::am::Input;

const TRACE: &str = include_str!("../../workloads/trace.json");

fn flags(line: &str) -> Flags {
    let command = Flags::augment_args(clap::Command::new("load").no_binary_name(true));
    Flags::from_arg_matches(&command.get_matches_from(line.split_whitespace())).unwrap()
}

fn read(bytes: impl AsRef<[u8]>, line: &str) -> Result<Workload, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let name = file.path().to_str().unwrap();
    match Workload::read(Some(file.path()), &flags(line)) {
        Ok(workload) => Ok(Workload { name: String::new(), ..workload }),
        Err(error) => Err(error.to_string().replace(name, "FILE")),
    }
}

#[track_caller]
fn assert_faults(cases: &[(&str, &str)]) {
    for (text, start) in cases {
        let error = read(text, "").unwrap_err();
        assert!(error.starts_with(start), "{text:?} gave {error}");
    }
}

#[test]
fn the_named_loads_have_their_sizes() {
    let sizes = ["steady", "peak", "large"].map(|name| {
        let workload = Workload::read(Some(name.as_ref()), &Flags::default()).unwrap();
        let Job::Churn(job) = *workload.groups[0].job else {
            panic!("{name} is not churn");
        };
        let lifetime = job.lifetime.map(|time| time.as_secs());
        let applications = workload.applications();
        (workload.nodes, applications, job.containers, lifetime)
    });
    let expected = [(2000, 500, 40, Some(10)), (2000, 500, 120, Some(1)), (5000, 500, 200, None)];
    assert_eq!(sizes, expected);
}

#[test]
fn flags_override_a_file_and_mean_the_same() {
    let file =
        "nodes = 7\n[[apps]]\nkind = 'spark'\ncount = 3\nqueues = ['a', 'b']\nmanaged = true";
    let line = "--nodes 7 --kind spark --count 3 --queues a,b --managed";
    let workload = read(file, "").unwrap();
    assert_eq!(read("nodes = 1\n[[apps]]\ncount = 9", line), Ok(workload));
    let error = Workload::read(None, &flags("--maps 3")).unwrap_err();
    assert_eq!(error.to_string(), "`maps`: has no meaning for kind churn");
}

#[test]
fn a_fault_in_toml_has_its_line() {
    let graph = |second: &str| {
        format!("[[apps]]\nkind='spark'\ndatasets=[\n{{name='a', partitions=2}},\n{second}]")
    };
    assert_faults(&[
        ("", "FILE: there is no [[apps]]"),
        ("\nnodes = ", "FILE:2: "),
        ("\nnode = 3", "FILE:2: unknown field `node`"),
        ("\n\nnodes = 0", "FILE:3: \"0\" is not a whole number"),
        ("poll = 5", "FILE:1: \"5\" is not a time with a unit"),
        ("poll = '0s'", "FILE:1: \"0s\" is less than"),
        ("[[apps]]\n\nlife = '1s'", "FILE:3: unknown field `life`"),
        ("[[apps]]\n[[apps]]\n\nmaps = 3", "FILE:4: `maps`: has no"),
        ("[[apps]]\nusers = [\"a\\nb\"]", "FILE:2: \"a\\nb\" is not"),
        ("\n[[apps]]\ncount=9999\ncontainers=99999", "FILE:2: more than"),
        (&graph("{name='b', shuffle=['b']}"), "FILE:5: `datasets`: \"b\" needs \"b\""),
        (&graph("{name='a'}"), "FILE:5: `datasets`: \"a\" is defined twice"),
        (&graph("{name='b', narrow=['a'], partitions=3}"), "FILE:5: `datasets`: \"b\" must have"),
        (&format!("x = {}", "[".repeat(100_000)), "FILE:1: "),
    ]);
}

#[test]
fn a_fault_in_a_trace_has_its_line() {
    let with = |old, new| TRACE.replacen(old, new, 1);
    assert_faults(&[
        ("{\"num.nodes\": 2}", "FILE: the trace has no job"),
        (&with("\"job.user\"", "\"job.usr\""), "FILE:8: unknown field"),
        (&with("\"mapreduce\"", "\"dag\""), "FILE:5: unknown variant"),
        (&with("800", "-1"), "FILE:14: \"-1\" is not a whole number"),
        (&with("2048", "0"), "FILE:22: \"0\" is not a whole number"),
        (&with("600", "50"), "FILE:18: the task needs"),
        (&with("\"etl\",", "\"etl\""), "FILE:9: expected `,`"),
        (&with("\"job.start.ms\": 500,", ""), "FILE:31: the job has no job.start.ms"),
        (&TRACE[..TRACE.len() - 3], "FILE:33: EOF"),
        (&format!("{{\"job.id\": {}", "[".repeat(100_000)), "FILE:1: "),
    ]);
}

#[test]
fn a_trace_becomes_mapreduce_jobs() {
    let workload = read(TRACE, "").unwrap();
    assert_eq!((workload.nodes, workload.applications()), (8, 3));
    assert_eq!(workload.duration, None);
    let [first, second] = &workload.groups[..] else {
        panic!("{workload:?}");
    };
    assert_eq!((&*first.queues[0], &*first.users[0]), ("default", "etl"));
    assert_eq!((second.start.as_millis(), second.queues.len()), (500, 0));
    let Job::MapReduce(job) = &*first.job else {
        panic!("{first:?}");
    };
    let tasks = job.maps.iter().chain(&job.reduces);
    let tasks = tasks.map(|t| (t.count, t.time.as_millis(), t.size.memory_mb, t.input));
    let expected = [
        (3, 800, 1024, Input::Node(0)),
        (1, 500, 2048, Input::Node(1)),
        (1, 400, 1024, Input::Replicas(0)),
    ];
    assert_eq!(tasks.collect::<Vec<_>>(), expected);

    let as_list = format!("[{}]", TRACE.replace("}\n{", "},\n{"));
    assert_eq!(read(as_list.replace("800", "\"800\""), ""), Ok(workload));
    assert_eq!(read(TRACE, "--queues q").unwrap().groups[0].queues, ["q"]);
    assert!(read(TRACE, "--maps 3").unwrap_err().contains("its own"));
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for clean in [PRESETS[3].1, TRACE] {
        let windows = format!("\u{feff}{}", clean.replace('\n', " \r\n"));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
        let forms: [Vec<u8>; 4] = [
            windows.clone().into(),
            clean.replace('\n', "\r").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for form in forms {
            assert_eq!(read(form, "").unwrap(), read(clean, "").unwrap());
        }
    }
    let error = read(b"[[apps]]\nusers = ['Ren\xe9']", "").unwrap_err();
    assert!(error.starts_with("FILE:2: the text is not valid UTF-8"));
}
