//! How long the pages take on a very large cluster. It measures, and asserts no time.

use std::time::Instant;

use hadoop_proto::yarn::ResourceRequestProto;
use ryarn_peers::http::Http;
use ryarn_peers::pretend::ask;
use ryarn_rig::Implementation;

use super::scene::{connect, gather, host, named, register_many, run, stand_still};

const NODES: u32 = 50_000;
const NODES_PER_RACK: u32 = 40;
const QUEUES: u32 = 100;
const APPLICATIONS: u32 = 100_000;
/// One in ten is live, and of those these run, each with `CONTAINERS`.
const RUNNING: u32 = 100;
const CONTAINERS: usize = 1000;
const TRIES: usize = 9;

#[test]
#[ignore = "a measurement; see docs/ui.md"]
fn page_times_on_a_very_large_cluster() {
    let manager = crate::start("pages-scale", |setup| {
        if let Some(binary) = std::env::var_os("RYARN_TEST_BINARY") {
            setup.implementation = Implementation::Ryarn(binary.into());
        }
        stand_still(setup, (0..NODES).map(|n| (host(n), format!("/rack{}", n / NODES_PER_RACK))));
        setup.conf.yarn.set("yarn.resourcemanager.max-completed-applications", APPLICATIONS);
        let queues: Vec<_> = (0..QUEUES).map(|n| format!("q{n}")).collect();
        let capacity = setup.conf.capacity.remove("yarn.scheduler.capacity.root.default.capacity");
        capacity.set("yarn.scheduler.capacity.root.queues", queues.join(","));
        capacity.set("yarn.scheduler.capacity.maximum-applications", APPLICATIONS);
        for queue in queues {
            capacity.set(&format!("yarn.scheduler.capacity.root.{queue}.capacity"), "1w");
        }
    });
    let addresses = manager.addresses();
    register_many(addresses, 0..NODES);
    let users: Vec<_> = (0..7).map(|n| connect(addresses, &format!("user{n}"))).collect();
    let mut application = Default::default();
    for number in 0..APPLICATIONS {
        let (user, is_running) = (&users[number as usize % users.len()], number < RUNNING * 10);
        let queue =
            if number % 10 == 0 { format!("q{}", number / 10 % QUEUES) } else { "gone".into() };
        let context =
            named(user, &format!("Nightly report {}", number * 7919 % APPLICATIONS), &queue);
        if is_running && number % 10 == 0 {
            let mut master = run(addresses, user, context, "");
            let wish =
                ResourceRequestProto { num_containers: Some(CONTAINERS as i32), ..ask(2048, 1) };
            gather(&mut master, &mut [], wish, CONTAINERS);
            application = master.application;
        } else {
            user.submit(&context).unwrap();
        }
    }

    let http = Http::new(addresses.web);
    println!("| Page | Median, ms | Size, KB |\n|---|--:|--:|");
    for (path, words) in [
        ("", "10,000"),
        ("/apps", "1–50 of 100,000"),
        ("/apps?q=report+777&sort=name", "Nightly report"),
        ("/apps?sort=queue&page=1000", "49,951–50,000"),
        (&format!("/app/{application}"), "1–50 of 1,000"),
        ("/scheduler", "q99"),
        ("/nodes", "50,000 nodes in 1,250 racks"),
        ("/nodes?rack=/rack7", "40 nodes in 1 rack"),
    ] {
        let mut tries = [(); TRIES].map(|()| {
            let start = Instant::now();
            let body = http.get(&format!("/cluster{path}")).expect(200).body;
            assert!(body.contains(words), "{path}: {body}");
            (start.elapsed(), body.len())
        });
        tries.sort();
        let (time, bytes) = tries[TRIES / 2];
        println!("| `/cluster{path}` | {:.1} | {} |", time.as_secs_f64() * 1e3, bytes / 1000);
    }
}
