//! Plays a few scenarios over RPC, to show that the records and the replay tell the truth.

use ryarn_rig::{Addresses, Sandbox};
use ryarn_scenarios::{
    Backend, Configuration, Family, Manager, RpcManager, Side, Stock, address_settings, check_each,
    play,
};
use ryarn_server::{ConfSource, Server};

/// Between them: each policy, reservations, labels, racks, constraints, ACLs, managed AMs, moves and a refresh.
const NAMES: [&str; 10] = [
    "capacity/acls",
    "capacity/labels-exclusive",
    "capacity/locality-delay",
    "capacity/refresh",
    "constraints/composites",
    "fair/am-share",
    "fair/move",
    "fifo/order",
    "generated/capacity-001",
    "generated/fair-005",
];

/// Over RPC only stock is on a virtual clock.
const PREEMPTION: [&str; 2] = ["preemption/capacity-guarantee", "preemption/fair-share"];

#[test]
fn stock_still_gives_what_was_recorded() {
    let names = [&NAMES[..], &PREEMPTION].concat();
    check(&mut Stock::new(&Sandbox::exclusive("scenarios")), Side::Stock, &names);
}

#[test]
fn ryarn_gives_it_over_rpc() {
    let sandbox = Sandbox::new("scenarios");
    check(&mut InProcess { server: None, sandbox }, Side::Ryarn, &NAMES);
}

fn check(backend: &mut dyn Backend, side: Side, names: &[&str]) {
    let mut cases =
        [Family::Written, Family::Generated].map(|family| family.load().unwrap()).concat();
    cases.retain(|case| names.contains(&case.name.as_str()));
    assert_eq!(cases.len(), names.len(), "a scenario is missing");
    if let Err(report) = check_each(&cases, |case| case.compare(&play(case, backend, false), side))
    {
        panic!("\n{report}");
    }
}

/// ryarn's server on threads of this process.
struct InProcess {
    server: Option<Server>,
    sandbox: Sandbox,
}

impl Backend for InProcess {
    fn start(&mut self, configuration: &Configuration) -> Result<Box<dyn Manager + '_>, String> {
        self.server = None;
        let addresses = Addresses::free();
        let dir = self.sandbox.dir(&format!("conf-{}", addresses.client.port()));
        let mut site = address_settings(addresses);
        site.push(("ryarn.scheduler.pace".to_owned(), "heartbeat".to_owned()));
        configuration.write(&dir, &site);
        let loaded = ryarn_conf::load(Some(&dir), &[]).map_err(|errors| errors.to_string())?;
        let source = ConfSource { dir: Some(dir.clone()), overrides: Vec::new() };
        self.server = Some(Server::start_from(loaded.settings, source).expect("ryarn to start"));
        Ok(Box::new(RpcManager::new(addresses, dir, site)))
    }
}
