//! The HTTP port of the binary: REST, metrics, the pages and the proxy.

mod differential;
mod fixture;
mod https;
mod logs;
mod monitoring;
mod pages;
mod port;
mod proxy;
mod reservations;
mod rest;
mod scheduler_conf;
mod sla;
mod standby;
mod stock_figures;

use ryarn_rig::{Implementation, ResourceManager, Sandbox, Setup};

/// ryarn on free loopback ports, with one queue unless `configure` gives it others.
fn start(name: &str, configure: impl FnOnce(&mut Setup)) -> ResourceManager {
    let ryarn = Implementation::Ryarn(env!("CARGO_BIN_EXE_ryarn").into());
    let mut setup = Setup::new(&Sandbox::new(name), ryarn);
    setup.ready_when_listening.push(setup.addresses.web);
    configure(&mut setup);
    ResourceManager::start(setup)
}
