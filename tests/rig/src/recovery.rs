//! ResourceManagers that recover their state, alone or as a highly available pair.

use hadoop_proto::common::HaServiceStateProto;
use hadoop_proto::methods::{GetServiceStatus, HA_SERVICE};

use crate::{Addresses, Implementation, ResourceManager, Rpc, Setup, ZooKeeper, wait_until};

const ZOOKEEPER_STORE: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore";
const HA_ID: &str = "yarn.resourcemanager.ha.id";

impl Setup {
    /// Turns recovery on with the default store, which is a folder of the sandbox.
    pub fn recover_from_disk(&mut self) {
        self.conf.yarn.set("yarn.resourcemanager.recovery.enabled", true);
    }

    /// Turns recovery on with ZooKeeper's store.
    pub fn recover_from(&mut self, zookeeper: &ZooKeeper) {
        self.recover_from_disk();
        self.conf.yarn.set("yarn.resourcemanager.store.class", ZOOKEEPER_STORE);
        // Stock 3.5 has gone back to the older key.
        match self.hadoop_version.as_str() >= "3.5" {
            true => self.conf.yarn.set("yarn.resourcemanager.zk-address", zookeeper.address()),
            false => self.conf.core.set("hadoop.zk.address", zookeeper.address()),
        };
    }

    /// Makes this `rm1` of a pair with automatic failover and ZooKeeper's store. It then counts as
    /// started once its admin port listens. [`partner`](Self::partner) gives `rm2`.
    pub fn make_highly_available(&mut self, zookeeper: &ZooKeeper) {
        self.recover_from(zookeeper);
        let partner = Addresses::free();
        for (id, addresses) in [("rm1", self.addresses), ("rm2", partner)] {
            for (key, address) in addresses.by_key() {
                self.conf.yarn.remove(key).set(&format!("{key}.{id}"), address);
            }
        }
        self.conf
            .yarn
            .set("yarn.resourcemanager.ha.enabled", true)
            .set("yarn.resourcemanager.ha.rm-ids", "rm1,rm2")
            .set("yarn.resourcemanager.cluster-id", "rig")
            .set(HA_ID, "rm1");
        self.name = "rm1".to_owned();
        self.partner_addresses = Some(partner);
        self.ready_when_listening = vec![self.addresses.admin];
    }

    /// The other member of the pair, with a copy of this one's configuration.
    pub fn partner(&self, implementation: Implementation) -> Self {
        let addresses = self.partner_addresses.expect("a highly available setup");
        let id = if self.name == "rm1" { "rm2" } else { "rm1" };
        let mut partner = Self {
            name: id.to_owned(),
            implementation,
            addresses,
            partner_addresses: Some(self.addresses),
            ready_when_listening: vec![addresses.admin],
            ..self.clone()
        };
        partner.conf.yarn.set(HA_ID, id);
        partner
    }
}

impl ResourceManager {
    /// Whether it says that it is active or standby, or why it says nothing.
    pub fn ha_state(&self) -> Result<HaServiceStateProto, String> {
        Rpc::connect(self.addresses().admin, HA_SERVICE, self.setup().auth("admin"))
            .and_then(|rpc| rpc.call::<GetServiceStatus>(&Default::default()))
            .map(|status| status.state())
            .map_err(|error| error.to_string())
    }

    /// Waits until it says that it is active.
    #[track_caller]
    pub fn wait_until_active(&self) {
        self.wait_until_in(HaServiceStateProto::Active);
    }

    /// Waits until it says that it is standby.
    #[track_caller]
    pub fn wait_until_standby(&self) {
        self.wait_until_in(HaServiceStateProto::Standby);
    }

    #[track_caller]
    fn wait_until_in(&self, state: HaServiceStateProto) {
        let what = format!("{} to be {state:?}", self.setup().name);
        let _ = wait_until(&what, || self.ha_state(), |seen| *seen == Ok(state));
    }
}
