//! Whether strangers could run programs on the cluster.

use std::net::ToSocketAddrs;

use crate::defaults::HOSTNAME;
use crate::{GrpcSettings, HostPort, Hosts, HttpAuthentication, Loaded, Origin, Problem};

const KERBEROS_CURE: &str = "set hadoop.security.authentication to kerberos";

impl Loaded {
    /// One for each port by which someone on another machine could submit a job under any name.
    /// ACLs on users do not count, since such a caller can give the name of one that they admit.
    pub fn warnings(&self) -> Vec<Problem> {
        let settings = &self.settings;
        let admitted = settings.security.services.as_ref().map(|acls| &acls.client.hosts);
        if let Some(Hosts::Listed(networks)) = admitted
            && networks.iter().all(|it| it.network().is_loopback() && it.broadcast().is_loopback())
        {
            return Vec::new();
        }
        let (addresses, http) = (&settings.addresses, &settings.http);
        let mut warnings = Vec::new();
        if settings.security.kerberos.is_none() && !is_loopback(&addresses.client.bind) {
            warnings.push(self.warning("address", &addresses.client.bind, "RPC", KERBEROS_CURE));
        }
        if matches!(http.authentication, HttpAuthentication::Simple { .. })
            && settings.rest.accepts_submissions
            && http.tls.as_ref().is_none_or(|tls| tls.client_trust.is_none())
            && !is_loopback(&addresses.webapp.bind)
        {
            let name = if addresses.https { "webapp.https.address" } else { "webapp.address" };
            let cure = "set hadoop.http.authentication.type to kerberos, \
                        or yarn.webapp.enable-rest-app-submissions to false";
            warnings.push(self.warning(name, &addresses.webapp.bind, "REST", cure));
        }
        if let Some(GrpcSettings { address, tls }) = &settings.grpc
            && settings.security.kerberos.is_none()
            && tls.as_ref().is_none_or(|tls| tls.client_trust.is_none())
            && !is_loopback(&address.bind)
        {
            let message = message(&address.bind, "gRPC", KERBEROS_CURE);
            warnings.push(self.configuration.problem(GrpcSettings::ADDRESS, &message));
        }
        warnings
    }

    /// It points to the key that has chosen the host.
    fn warning(&self, name: &str, address: &HostPort, way: &str, cure: &str) -> Problem {
        let suffix = self.settings.ha.as_ref().map(|ha| format!(".{}", ha.id)).unwrap_or_default();
        let hostname = format!("{HOSTNAME}{suffix}");
        let keys = [
            "yarn.resourcemanager.bind-host".to_owned(),
            format!("yarn.resourcemanager.{name}{suffix}"),
            hostname.clone(),
        ];
        let set = keys.into_iter().find_map(|key| {
            let origin = self.configuration.property(&key)?.origin.clone();
            (origin != Origin::Default).then_some((key, origin))
        });
        let (key, origin) = set.unwrap_or((hostname, Origin::Default));
        Problem::new(origin, message(address, way, cure)).with_key(&key)
    }
}

fn message(address: &HostPort, way: &str, cure: &str) -> String {
    format!(
        "anyone who can reach {address} can submit a job by {way} as any user, without \
             authentication; keep strangers from the port, or {cure}"
    )
}

/// A name that does not resolve here may well do so elsewhere.
pub(crate) fn is_loopback(address: &HostPort) -> bool {
    let resolved = (address.host.as_str(), 0).to_socket_addrs();
    resolved.is_ok_and(|mut all| all.all(|address| address.ip().to_canonical().is_loopback()))
}
