//! The keys of high availability.

use std::net::{ToSocketAddrs, UdpSocket};

use super::reader::Reader;
use super::{addresses, zookeeper};
use crate::text::quote;
use crate::{Addresses, ElectionSettings, Elector, HaSettings, HostPort};

pub(super) const ENABLED: &str = "yarn.resourcemanager.ha.enabled";
const IDS: &str = "yarn.resourcemanager.ha.rm-ids";
const OWN_ID: &str = "yarn.resourcemanager.ha.id";
const CLUSTER_ID: &str = "yarn.resourcemanager.cluster-id";
const MAX_MEMBERS: usize = 64;

/// This ResourceManager's addresses, and its place in a group if it is in one.
pub(super) fn read(reader: &mut Reader<'_>) -> (Addresses, Option<HaSettings>) {
    let errors = reader.error_count();
    let Some(members) = members(reader) else {
        return (addresses::read(reader, None), None);
    };
    let named = reader.string(OWN_ID);
    let own = (reader.error_count() == errors).then(|| find_own(reader, members.clone(), named));
    let (id, addresses) = own.flatten().unwrap_or_default();
    let others = members.into_iter().filter(|(other, _)| *other != id);
    let others = others.map(|(_, addresses)| addresses).collect();
    (addresses, Some(HaSettings { id, others, election: election(reader) }))
}

/// Each `rm-id` with its addresses, if high availability is on.
pub(super) fn members(reader: &mut Reader<'_>) -> Option<Vec<(String, Addresses)>> {
    reader.flag(ENABLED).filter(|&is_on| is_on)?;
    let mut ids = reader.list(IDS).unwrap_or_default();
    let is_repeated = |(index, id): (usize, &String)| ids[..index].contains(id);
    if !(2..=MAX_MEMBERS).contains(&ids.len()) || ids.iter().enumerate().any(is_repeated) {
        let message = format!("high availability needs 2 to {MAX_MEMBERS} different ids in {IDS}");
        reader.error(reader.culprit(IDS, ENABLED), message);
        ids.clear();
    }
    Some(ids.into_iter().map(|id| (id.clone(), addresses::read(reader, Some(&id)))).collect())
}

fn find_own(
    reader: &mut Reader<'_>,
    mut members: Vec<(String, Addresses)>,
    named: Option<String>,
) -> Option<(String, Addresses)> {
    match &named {
        Some(named) => members.retain(|(id, _)| id == named),
        None => members.retain(|(_, addresses)| is_local(&addresses.client.advertised)),
    }
    match (members.len(), named) {
        (1, _) => return members.pop(),
        (_, Some(named)) => reader.error(OWN_ID, format!("{} is not in {IDS}", quote(&named))),
        (found, None) => {
            let count = if found == 0 { "none" } else { "more than one" };
            let message = format!("{count} of them has its address on this machine: set {OWN_ID}");
            reader.error(IDS, message);
        }
    }
    None
}

/// Only an address of this machine can be bound.
fn is_local(address: &HostPort) -> bool {
    let resolved = (address.host.as_str(), 0).to_socket_addrs();
    resolved.is_ok_and(|mut resolved| resolved.any(|address| UdpSocket::bind(address).is_ok()))
}

fn election(reader: &mut Reader<'_>) -> Option<ElectionSettings> {
    let key = |name| format!("yarn.resourcemanager.ha.{name}");
    let cluster_id = reader.string(CLUSTER_ID).unwrap_or_default();
    let base =
        zookeeper::path(reader, &key("automatic-failover.zk-base-path"), "/yarn-leader-election");
    let is_curator = reader.flag(&key("curator-leader-elector.enabled")).unwrap_or(false);
    let is_embedded = reader.flag(&key("automatic-failover.embedded")).unwrap_or(true);
    if reader.flag(&key("automatic-failover.enabled")) == Some(false) {
        return None;
    }
    if !is_curator && !is_embedded {
        reader
            .error(&key("automatic-failover.embedded"), "automatic failover would have no elector");
    }
    if !cluster_id.split('/').all(zookeeper::is_node_name) {
        let message = format!("automatic failover needs a name in {CLUSTER_ID}");
        reader.error(reader.culprit(CLUSTER_ID, ENABLED), message);
    }
    Some(ElectionSettings {
        elector: if is_curator { Elector::Curator } else { Elector::ActiveStandby },
        path: format!("{base}/{cluster_id}"),
        cluster_id,
    })
}
