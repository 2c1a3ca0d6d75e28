//! The real client books advance reservations, and a real job runs in one.

use std::mem::swap;
use std::time::SystemTime;

use ryarn_rig::{Cluster, Driver, Implementation, JOB_DEADLINE, ResourceManager, Setup, ZooKeeper};

use crate::support::{FOREVER, read, setup, two_nodes, under_test};

const HOUR_MS: u128 = 3_600_000;
const PREEMPTED: &str = "-102";

#[test]
#[ignore = "long: left out to keep CI short"]
fn mapreduce_runs_in_a_reservation_while_the_cluster_is_full() {
    let mut setup = reservable("reservation");
    setup.conf.yarn.set("ryarn.scheduler.promise-grace-ms", 1000);
    let cluster = Cluster::start_for_mapreduce(setup, &two_nodes());
    let (sandbox, observer) = (cluster.sandbox(), cluster.observer());
    let mut driver = Driver::start(&cluster, "alice");
    let filler = driver.submit(&["name=filler"]);
    driver.call(&["register", &filler]);
    (0..4).for_each(|_| drop(driver.run_container(&filler, 1024, FOREVER)));
    // It takes back whatever comes free.
    (0..4).for_each(|_| drop(driver.call(&["ask", &filler, "1024"])));
    assert_eq!(observer.queue("default").queue_statistics.unwrap().allocated_memory_mb(), 4096);

    let now = now_ms();
    let id = call(&mut driver, "submit", "booked", 1, [now, now + HOUR_MS, 0]).remove(0);
    call(&mut driver, "update", &id, 2, [now, now + HOUR_MS, 0]);
    let listed = format!("{id} alice 0 [2048 MB from {now} to {}]", now + HOUR_MS);
    assert_eq!(driver.call(&["reservation", "list", "booked"]), [listed]);
    let refusal = call(&mut driver, "submit", "booked", 1, [now, now + HOUR_MS, 0]).remove(0);
    assert!(refusal.contains("YarnException") && refusal.contains("no room"), "{refusal}");

    sandbox.file("input/one.txt", "red fish blue fish\n");
    let [input, output] = ["input", "output"].map(|name| sandbox.path(name));
    let within = format!("-Dmapreduce.job.reservation.id={id}");
    let paths = [&input, &output].map(|path| path.to_str().unwrap());
    let small_am = "-Dyarn.app.mapreduce.am.resource.mb=1024";
    let args = ["-Dmapreduce.job.queuename=booked", &within, small_am, paths[0], paths[1]];
    cluster.mapreduce_example("wordcount", &args).succeed(JOB_DEADLINE);

    assert_eq!(read(output.join("part-r-00000")), "blue\t1\nfish\t2\nred\t1\n");
    let lost = driver.events(&filler, "completed");
    assert!(lost.len() >= 2, "{lost:?}");
    assert!(lost.iter().all(|end| &end["exit"] == PREEMPTED), "{lost:?}");
    driver.call(&["reservation", "delete", &id]);
    assert!(driver.call(&["reservation", "list", "booked"]).is_empty());
}

#[test]
#[ignore = "takes a minute"]
fn reservations_pass_from_stock_to_ryarn_and_back() {
    let mut setup = Setup { implementation: Implementation::Stock, ..reservable("reservations") };
    let zookeeper = ZooKeeper::start(&setup.sandbox);
    setup.make_highly_available(&zookeeper);
    let mut cluster = Cluster::start(setup, &two_nodes());
    let mut other = ResourceManager::start(cluster.resource_manager.setup().partner(under_test()));
    let mut driver = Driver::start(&cluster, "alice");
    let hour = (now_ms() / HOUR_MS + 3) * HOUR_MS;
    let mut hand_over = |cluster: &mut Cluster, driver: &mut Driver, start: u128| {
        // The second reaches across the end of its period.
        for times in [[start, start + 60_000, 0], [start - 30_000, start + 30_000, HOUR_MS]] {
            // Stock's plan has no room until it has next followed the queue.
            let book = || call(driver, "submit", "root.booked", 1, times).remove(0);
            ryarn_rig::wait_until("a booking", book, |answer| answer.starts_with("reservation_"));
        }
        let before = driver.call(&["reservation", "list", "root.booked"]);
        cluster.resource_manager.stop();
        other.wait_until_active();
        swap(&mut cluster.resource_manager, &mut other);
        assert_eq!(driver.call(&["reservation", "list", "root.booked"]), before);
        other.restart();
        before.len()
    };

    assert_eq!(hand_over(&mut cluster, &mut driver, hour), 2);
    let next_week = hour + 168 * HOUR_MS - 10_000;
    let mut try_at =
        |start| call(&mut driver, "submit", "root.booked", 2, [start, start + 1000, 0]);
    ryarn_rig::wait_until("the nodes", || cluster.observer().nodes().len(), |&count| count == 2);
    assert!(try_at(next_week)[0].contains("no room"), "stock's recurrence is not honoured");
    assert_eq!(hand_over(&mut cluster, &mut driver, hour + HOUR_MS), 4);
}

/// Two nodes of 2 GB, half of which can be reserved.
fn reservable(name: &str) -> Setup {
    let mut setup = setup(name);
    setup.conf.yarn.set("yarn.nodemanager.resource.memory-mb", 2048);
    setup.conf.yarn.set("yarn.resourcemanager.reservation-system.enable", true);
    for (key, value) in [
        ("queues", "default,booked"),
        ("default.capacity", "50"),
        ("default.user-limit-factor", "2"),
        ("booked.capacity", "50"),
        ("booked.reservable", "true"),
    ] {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
    setup
}

/// `times` are the arrival, the deadline and the period.
fn call(driver: &mut Driver, verb: &str, subject: &str, gb: u32, times: [u128; 3]) -> Vec<String> {
    let [arrival, deadline, period] = times.map(|ms| ms.to_string());
    driver.call(&["reservation", verb, subject, &gb.to_string(), &arrival, &deadline, &period])
}

fn now_ms() -> u128 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis()
}
