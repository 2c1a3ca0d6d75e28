//! The ResourceManager under load, and what it says about itself.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use hadoop_proto::ipc::client::{Auth, ClientOptions, Error, Servers};
use hadoop_proto::yarn::{
    GetClusterNodesRequestProto, GetQueueInfoRequestProto, NodeReportProto, NodeStateProto,
    QueueInfoProto, QueueStateProto,
};
use hadoop_proto::{Method, methods};
use ryarn_conf::{Address, Addresses, Configuration};

/// A ResourceManager's ports, each as `host:port`. Under HA each is a list with commas, in the
/// order of the rm-ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub client: String,
    pub scheduler: String,
    pub tracker: String,
}

impl Target {
    /// Takes the addresses from a configuration, and judges nothing else in it. Without a
    /// directory they default to loopback.
    pub fn configured(conf_dir: Option<&Path>, overrides: &[(String, String)]) -> Result<Self> {
        let managers = Configuration::read(conf_dir, overrides)?.all_addresses()?;
        Ok(Self::any_of(&managers.into_iter().map(Self::single).collect::<Vec<_>>()))
    }

    /// Whichever of `managers` is active.
    pub fn any_of(managers: &[Self]) -> Self {
        let list =
            |port: fn(&Self) -> &str| managers.iter().map(port).collect::<Vec<_>>().join(",");
        Self {
            client: list(|manager| &manager.client),
            scheduler: list(|manager| &manager.scheduler),
            tracker: list(|manager| &manager.tracker),
        }
    }

    fn single(addresses: Addresses) -> Self {
        let dial = |address: Address| {
            let mut address = address.advertised;
            if matches!(&*address.host, "0.0.0.0" | "::") {
                address.host = "127.0.0.1".to_owned();
            }
            address.to_string()
        };
        Self {
            client: dial(addresses.client),
            scheduler: dial(addresses.scheduler),
            tracker: dial(addresses.tracker),
        }
    }

    /// The nodes that are in the cluster, whatever their health.
    pub(super) async fn active_nodes(&self, patience: Duration) -> Result<Vec<NodeReportProto>> {
        use NodeStateProto::{NsDecommissioning, NsNew, NsRunning, NsUnhealthy};
        let states = [NsNew, NsRunning, NsUnhealthy, NsDecommissioning];
        let request = GetClusterNodesRequestProto { node_states: states.map(Into::into).to_vec() };
        let reply = self.ask::<methods::GetClusterNodes>(&request, patience);
        Ok(reply.await?.node_reports)
    }

    /// The paths of the leaf queues that take applications, sorted.
    pub(super) async fn running_leaves(&self, patience: Duration) -> Result<Vec<String>> {
        let mut leaves = Vec::new();
        for child in &self.root_queue(true, patience).await?.child_queues {
            collect_leaves("root", child, &mut leaves);
        }
        leaves.sort();
        Ok(leaves)
    }

    /// The memory that the scheduler knows of, used or free.
    pub(super) async fn scheduler_memory_mb(&self, patience: Duration) -> Result<i64> {
        let root = self.root_queue(false, patience).await?;
        let root = root.queue_statistics.unwrap_or_default();
        let parts =
            [root.available_memory_mb(), root.allocated_memory_mb(), root.reserved_memory_mb()];
        Ok(parts.into_iter().fold(0, i64::saturating_add))
    }

    /// The client ports.
    pub(super) fn client_ports(&self) -> Arc<Servers> {
        Servers::new(&self.client, methods::APPLICATION_CLIENT, ClientOptions::default())
    }

    async fn root_queue(&self, with_tree: bool, patience: Duration) -> Result<QueueInfoProto> {
        let request = GetQueueInfoRequestProto {
            queue_name: Some("root".to_owned()),
            include_child_queues: Some(with_tree),
            recursive: Some(with_tree),
            ..Default::default()
        };
        let reply = self.ask::<methods::GetQueueInfo>(&request, patience);
        Ok(reply.await?.queue_info.unwrap_or_default())
    }

    /// Makes one call to the active ResourceManager's client port, on a connection of its own.
    pub async fn ask<M: Method>(
        &self,
        request: &M::Request,
        limit: Duration,
    ) -> Result<M::Response> {
        let link = self.client_ports().link(Auth::simple("load"));
        let reply = tokio::time::timeout(limit, link.call_any::<M>(request)).await;
        let reply = reply.unwrap_or(Err(Error::Timeout(limit)));
        reply
            .map_err(|error| anyhow!(first_line(&error)))
            .with_context(|| format!("cannot ask the ResourceManager at {}", self.client))
    }
}

fn collect_leaves(parent: &str, queue: &QueueInfoProto, leaves: &mut Vec<String>) {
    // The Fair Scheduler names a queue by its path, and the Capacity Scheduler by its last part.
    let name = queue.queue_name().rsplit('.').next().unwrap_or_default();
    let path = format!("{parent}.{name}");
    if queue.state() != QueueStateProto::QRunning {
        return;
    }
    for child in &queue.child_queues {
        collect_leaves(&path, child, leaves);
    }
    if queue.child_queues.is_empty() {
        leaves.push(path);
    }
}

/// An error without the stack trace that a Java server appends, and fit for a terminal.
pub(super) fn first_line(error: &impl ToString) -> String {
    let text = error.to_string();
    let line = text.trim().lines().next().unwrap_or_default();
    line.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configured(pairs: &[(&str, &str)]) -> Result<Target> {
        let own = |&(key, value)| (format!("yarn.resourcemanager.{key}"), String::from(value));
        Target::configured(None, &pairs.iter().map(own).collect::<Vec<_>>())
    }

    #[test]
    fn only_the_addresses_of_a_configuration_count() {
        let target = configured(&[
            ("scheduler.class", "org.example.FairScheduler"),
            ("hostname", "0.0.0.0"),
            ("address", "127.0.0.9:1"),
        ]);
        let Target { client, tracker, .. } = target.unwrap();
        assert_eq!([client, tracker], ["127.0.0.9:1", "127.0.0.1:8031"]);
        assert!(configured(&[("address", "a:b")]).is_err());
    }

    #[test]
    fn under_ha_each_port_is_listed_for_every_rm_id() {
        let pairs = [
            ("ha.enabled", "true"),
            ("ha.rm-ids", "b, a"),
            ("hostname.a", "127.0.0.2"),
            ("hostname.b", "127.0.0.3"),
            ("address.b", "127.0.0.3:1"),
        ];
        let Target { client, tracker, .. } = configured(&pairs).unwrap();
        assert_eq!(client, "127.0.0.3:1,127.0.0.2:8032");
        assert_eq!(tracker, "127.0.0.3:8031,127.0.0.2:8031");
        assert!(configured(&pairs[..1]).is_err());
        assert!(configured(&pairs[..3]).is_err());
    }
}
