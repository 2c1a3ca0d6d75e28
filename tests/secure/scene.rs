//! A cluster with every guard on, and a running application of alice's to try them against.

use std::net::SocketAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hadoop_proto::common::*;
use hadoop_proto::ipc::client::Error;
use hadoop_proto::yarn::*;
use hadoop_proto::{Protocol, methods as m};
use ryarn_peers::http::Http;
use ryarn_peers::pretend::{Master, Node, User, ask};
use ryarn_rig::{Addresses, Implementation, Kdc, Properties, ResourceManager, Rpc, Sandbox, Setup};

use crate::support::under_test;

/// alice owns the application, admin is in `yarn.admin.acl`, and eve is kept from every protocol.
/// mallory has a ticket and no right.
pub struct Scene {
    pub kdc: Kdc,
    pub rm: ResourceManager,
    pub alice: User,
    pub master: Master,
    pub am_token: TokenProto,
    pub node: Node,
    pub container: ContainerProto,
}

/// For a ResourceManager on its own. Stock's waits for its turn, like a cluster.
pub fn sandbox_for_one(name: &str) -> Sandbox {
    match under_test() {
        Implementation::Stock => Sandbox::exclusive(name),
        Implementation::Ryarn(_) => Sandbox::new(name),
    }
}

/// Turns SPNEGO on, as Hadoop's manual says to.
pub fn spnego(setup: &mut Setup, kdc: &Kdc) {
    let filter = "org.apache.hadoop.security.AuthenticationFilterInitializer";
    (setup.conf.core.set("hadoop.http.filter.initializers", filter))
        .set("hadoop.http.authentication.type", "kerberos")
        .set("hadoop.http.authentication.kerberos.principal", kdc.principal("HTTP/_HOST"))
        .set("hadoop.http.authentication.kerberos.keytab", kdc.keytab("HTTP/localhost").display());
    let address = format!("localhost:{}", setup.addresses.web.port());
    (setup.conf.yarn.set("yarn.resourcemanager.webapp.address", &address))
        .set("yarn.resourcemanager.webapp.https.address", address);
    setup.ready_when_listening.push(setup.addresses.web);
}

/// Adds SPNEGO and the ACLs to a secure setup.
pub fn guard(setup: &mut Setup, kdc: &Kdc) {
    spnego(setup, kdc);
    let mut policy = Properties::default();
    policy.set("security.service.authorization.default.acl.blocked", "eve");
    setup.conf.files.insert("hadoop-policy.xml".into(), policy.to_xml());
    let groups = "alice=;admin=;mallory=;eve=;dr.who=;nm=;rm=";
    (setup.conf.core.set("hadoop.user.group.static.mapping.overrides", groups))
        .set("hadoop.proxyuser.gateway.hosts", "*")
        .set("hadoop.proxyuser.gateway.users", "alice");
    (setup.conf.yarn.set("yarn.acl.enable", true))
        .set("yarn.admin.acl", "admin")
        .set("yarn.node-labels.enabled", true)
        .set("yarn.node-labels.fs-store.root-dir", setup.sandbox.dir("labels").display())
        .set("yarn.node-attribute.fs-store.root-dir", setup.sandbox.dir("attributes").display())
        .set("yarn.cluster.max-application-priority", 10)
        // With this on, stock refuses every submission to a queue that is not reservable.
        .set("yarn.acl.reservation-enable", setup.implementation != Implementation::Stock)
        .set("yarn.resourcemanager.reservation-system.enable", true);
    for (key, value) in [
        ("queues", "default,other,booked"),
        ("acl_submit_applications", "alice"),
        ("acl_administer_queue", "admin"),
        ("default.capacity", "50"),
        ("default.maximum-am-resource-percent", "1"),
        ("other.capacity", "25"),
        ("booked.capacity", "25"),
        ("booked.reservable", "true"),
        ("booked.acl_submit_reservations", "alice"),
        ("booked.acl_list_reservations", "alice"),
        ("booked.acl_administer_reservations", "admin"),
    ] {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
}

impl Scene {
    /// Fills a ResourceManager that is active. `prepare` may add to the submission.
    pub fn new(
        kdc: Kdc,
        rm: ResourceManager,
        prepare: impl FnOnce(&mut ApplicationSubmissionContextProto),
    ) -> Self {
        let addresses = rm.addresses();
        let mut node = Node::new_as(addresses, 1, kdc.auth("nm/localhost"));
        node.register();
        let mut alice = User::connect_as(addresses, kdc.auth("alice"), kdc.auth("admin"));
        if rm.setup().implementation == Implementation::Stock {
            // Stock gives an unmanaged AM's token only to a caller without a realm in their name.
            let auth = kdc.auth("gateway").acting_for("alice");
            alice.proxy = Rpc::connect(addresses.client, m::APPLICATION_CLIENT, auth).ok();
        }
        let mut context = alice.new_application();
        prepare(&mut context);
        let mut master = Master::connect(addresses, &alice, &context);
        let am_token = alice.token(master.application);
        master.register().unwrap();
        let container = master.obtain(&mut node, ask(1024, 1)).allocated_containers.remove(0);
        Self { kdc, rm, alice, master, am_token, node, container }
    }

    pub fn is_stock(&self) -> bool {
        self.rm.setup().implementation == Implementation::Stock
    }

    /// The port that serves `protocol`.
    pub fn port(&self, protocol: Protocol) -> SocketAddr {
        let Addresses { scheduler, tracker, client, admin, .. } = self.rm.addresses();
        match protocol {
            m::APPLICATION_MASTER => scheduler,
            m::RESOURCE_TRACKER => tracker,
            m::ADMINISTRATION | m::HA_SERVICE => admin,
            _ => client,
        }
    }

    pub fn connect(&self, protocol: Protocol, user: &str) -> Rpc {
        Rpc::connect(self.port(protocol), protocol, self.kdc.auth(user)).unwrap()
    }

    /// A delegation token of alice's, which she may renew.
    pub fn token(&self) -> TokenProto {
        let request = GetDelegationTokenRequestProto { renewer: "alice".into() };
        self.alice.rpc.call::<m::GetDelegationToken>(&request).unwrap().token.unwrap()
    }

    pub fn cancel(&self, token: &TokenProto) -> Result<(), Error> {
        let request = CancelDelegationTokenRequestProto { token: token.clone() };
        self.alice.rpc.call::<m::CancelDelegationToken>(&request).map(drop)
    }

    pub fn http(&self) -> Http {
        Http::new(self.rm.addresses().web)
    }

    /// A value for `Authorization`, which counts once.
    pub fn ticket(&self, user: &str) -> String {
        let (initiator, service) = (self.kdc.initiator(user), self.kdc.principal("HTTP/localhost"));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let token = runtime.block_on(initiator.negotiate_token(&service)).unwrap();
        format!("Negotiate {}", STANDARD.encode(token))
    }

    /// A value for `Cookie`.
    pub fn cookie(&self, user: &str) -> String {
        let answer =
            self.http().call("GET", "/isActive", &[("Authorization", &self.ticket(user))], "");
        answer.expect(200).header("Set-Cookie").split(';').next().unwrap().to_owned()
    }
}
