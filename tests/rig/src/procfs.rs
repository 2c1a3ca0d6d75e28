//! What Linux's `/proc` says about processes. A process may end at any moment, so a file that
//! cannot be read counts as empty.

use std::collections::BTreeSet;
use std::fs;
use std::net::{IpAddr, SocketAddr};

const TCP_LISTEN: &str = "0A";

/// Whether the process exists and is not merely waiting to be reaped.
pub fn is_alive(pid: u32) -> bool {
    state_and_parent(pid).is_some_and(|(state, _)| state != "Z" && state != "X")
}

/// The TCP addresses on which the process listens, sorted.
pub fn listening_addresses(pid: u32) -> Vec<SocketAddr> {
    let sockets = socket_inodes(pid);
    let mut addresses = Vec::new();
    for table in ["tcp", "tcp6"] {
        let text = fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default();
        for line in text.lines().skip(1) {
            let columns: Vec<&str> = line.split_whitespace().collect();
            if columns[3] == TCP_LISTEN && sockets.contains(columns[9]) {
                addresses.push(parse_address(columns[1]).expect("an address in /proc/net/tcp"));
            }
        }
    }
    addresses.sort();
    addresses
}

/// The process's command line.
pub fn command_line(pid: u32) -> Vec<String> {
    nul_separated(pid, "cmdline")
}

/// One of the process's sizes, such as `VmRSS`.
pub fn memory_mb(pid: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    let kb = value.and_then(|value| value.trim_end_matches("kB").trim().parse::<f64>().ok());
    kb.unwrap_or_else(|| panic!("process {pid} has no {field}")) / 1024.0
}

/// How many files the process has open.
pub fn open_files(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().count()
}

pub(crate) fn has_variable(pid: u32, name: &str, value: &str) -> bool {
    nul_separated(pid, "environ").contains(&format!("{name}={value}"))
}

pub(crate) fn all_pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .expect("the rig needs Linux's /proc")
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub(crate) fn children(parent: u32) -> Vec<u32> {
    all_pids().filter(|&pid| state_and_parent(pid).is_some_and(|(_, its)| its == parent)).collect()
}

fn nul_separated(pid: u32, file: &str) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split_terminator('\0').map(str::to_owned).collect()
}

fn state_and_parent(pid: u32) -> Option<(String, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, in brackets, and may hold anything.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
}

fn socket_inodes(pid: u32) -> BTreeSet<String> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten();
    descriptors
        .filter_map(|entry| {
            let target = fs::read_link(entry.ok()?.path()).ok()?;
            let inode = target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?;
            Some(inode.to_owned())
        })
        .collect()
}

/// The kernel prints the host as 32-bit words in its own byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..host.len()).step_by(8) {
        let word = u32::from_str_radix(host.get(start..start + 8)?, 16).ok()?;
        bytes.extend(word.to_ne_bytes());
    }
    let host = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(v4) => IpAddr::from(v4),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(&bytes[..]).ok()?),
    };
    let port = u16::from_str_radix(port, 16).ok()?;
    Some(SocketAddr::new(host.to_canonical(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_listener_of_this_process() {
        let listener = std::net::TcpListener::bind("127.0.0.3:0").unwrap();
        let address = listener.local_addr().unwrap();
        assert!(listening_addresses(std::process::id()).contains(&address));
    }
}
