//! AMs outlast a new AMRM key and a restart of the stock ResourceManager.

use ryarn_rig::{Implementation, ResourceManager, wait_until};

use crate::support::{Load, count, setup_of};

const FILE_STORE: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore";

#[test]
#[ignore = "long: left out to keep CI short"]
fn an_am_follows_a_new_key_and_registers_again_after_a_restart() {
    let mut setup = setup_of("load-sessions", Implementation::Stock);
    let store = format!("file://{}", setup.sandbox.dir("store").display());
    for (key, value) in [
        ("recovery.enabled", "true"),
        ("store.class", FILE_STORE),
        ("fs.state-store.uri", &store),
        ("work-preserving-recovery.scheduling-wait-ms", "0"),
        // More than three times the expiry, or Hadoop refuses it.
        ("am-rm-tokens.master-key-rolling-interval-secs", "13"),
    ] {
        let key = format!("yarn.resourcemanager.{key}");
        setup.conf.yarn.set(&key, value);
    }
    let expiry = "yarn.am.liveness-monitor.expiry-interval-ms";
    setup.conf.yarn.set(expiry, 4000);
    let mut manager = ResourceManager::start(setup.clone());
    let arguments = "--nodes 2 --containers 4 --lifetime 200ms --duration 1h --patience 90s";
    let mut load = Load::start(&setup, arguments);

    // From here on, only a token made with the new key lets the AM connect.
    let is_active = |log: &String| log.contains("AMRMTokenSecretManager: Activating next");
    wait_until("a new key", || manager.log(), is_active);
    manager.restart();
    let grants = |log: &String| log.matches("Assigned container").count() > 8;
    wait_until("grants after the restart", || manager.log(), grants);

    load.process.terminate();
    let totals = &load.report()["totals"];
    assert!(count(&totals["token_renewals"]) > 0, "{totals:#}");
    assert_eq!(totals["reregistrations"], 1, "{totals:#}");
    assert_eq!(totals["applications_finished"], 1, "{totals:#}");
}
