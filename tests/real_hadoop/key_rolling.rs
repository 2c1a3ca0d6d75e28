//! The three kinds of master key change while an AM keeps starting containers.

use std::collections::BTreeSet;
use std::time::Duration;

use ryarn_rig::{Cluster, Driver, wait_up_to};

use crate::support::{assert_succeeded, setup, two_nodes};

/// A key comes into use 1.5 expiry intervals after it is made. YARN wants more than three such
/// intervals between two keys.
const EXPIRY_MS: u32 = 5000;
const ROLLING_SECS: u64 = 16;

#[test]
#[ignore = "long: left out to keep CI short"]
fn containers_keep_starting_while_all_keys_roll() {
    let mut setup = setup("key-rolling");
    for tokens in ["container-tokens", "nm-tokens", "am-rm-tokens"] {
        let key = format!("yarn.resourcemanager.{tokens}.master-key-rolling-interval-secs");
        setup.conf.yarn.set(&key, ROLLING_SECS);
    }
    setup
        .conf
        .yarn
        .set("yarn.nm.liveness-monitor.expiry-interval-ms", EXPIRY_MS)
        .set("yarn.am.liveness-monitor.expiry-interval-ms", EXPIRY_MS);
    // A token is checked when a connection opens, so the AM must not keep one.
    setup.conf.core.set("ipc.client.connection.maxidletime", 50);
    let cluster = Cluster::start(setup, &two_nodes());
    let mut driver = Driver::start(&cluster, "alice");
    let application = driver.submit(&["name=roller"]);
    driver.call(&["register", &application]);

    // Two changes, because a node still takes the previous key after one.
    wait_up_to(Duration::from_secs(6 * ROLLING_SECS), "each key to change twice", || {
        run_one_container(&mut driver, &application);
        let seen = ["allocated", "nm-token", "amrm-token"]
            .map(|kind| keys(&mut driver, &application, kind));
        // The first AMRM token does not come in a reply.
        match seen {
            [(3..), (3..), (2..)] => Ok(()),
            _ => Err(format!("{seen:?} container, NM and new AMRM keys")),
        }
    });
    run_one_container(&mut driver, &application);

    driver.call(&["finish", &application, "SUCCEEDED", "", ""]);
    assert_succeeded(&cluster, "roller");
}

fn run_one_container(driver: &mut Driver, application: &str) {
    let container = driver.run_container(application, 1024, "exit 7");
    let completed =
        driver.wait_for_event(application, "completed", &[("container", &container["container"])]);
    assert_eq!(&completed["exit"], "7");
}

/// How many different keys the AM has seen in events of one kind.
fn keys(driver: &mut Driver, application: &str, kind: &str) -> usize {
    let events = driver.events(application, kind);
    events.iter().map(|event| &event["key"]).collect::<BTreeSet<_>>().len()
}
