//! Free loopback ports.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Below the ephemeral range, so that no outgoing connection takes a port before its server
/// starts. All have five digits, which keeps printed tables the same width.
const PORTS: Range<u16> = 12_000..32_000;

/// An address on 127.0.0.1 whose port is free, and which this process has not handed out lately.
pub fn free_address() -> SocketAddr {
    free_address_on(Ipv4Addr::LOCALHOST)
}

/// [`free_address`] for another loopback host, such as 127.0.0.2.
pub fn free_address_on(host: Ipv4Addr) -> SocketAddr {
    static NEXT: LazyLock<AtomicUsize> =
        LazyLock::new(|| AtomicUsize::new(fastrand::usize(..PORTS.len())));
    assert!(host.is_loopback(), "{host} is not a loopback address");
    PORTS
        .filter_map(|_| PORTS.clone().nth(NEXT.fetch_add(1, Ordering::Relaxed) % PORTS.len()))
        .map(|port| SocketAddr::from((host, port)))
        .find(|address| TcpListener::bind(address).is_ok())
        .unwrap_or_else(|| panic!("no port in {PORTS:?} is free on {host}"))
}
