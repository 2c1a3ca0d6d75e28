//! Calls to NameNodes, as our Kerberos principal.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hadoop_proto::Exception;
use hadoop_proto::common::{
    CancelDelegationTokenRequestProto, GetDelegationTokenRequestProto,
    RenewDelegationTokenRequestProto, TokenProto,
};
use hadoop_proto::ipc::client::{Auth, Client, ClientOptions, Error};
use hadoop_proto::kerberos::{Initiator, Parts, ServerPrincipal};
use hadoop_proto::methods::{CancelHdfsToken, GetHdfsToken, NAME_NODE, RenewHdfsToken};
use ryarn_conf::{FileSystem, HdfsKeys, HostPort, NameNodePrincipal, RenewalSettings};
use tokio::time::{Instant, timeout, timeout_at};

use super::schedule::{Failure, FailureKind};
use super::token::Token;
use super::turns::Turns;
use crate::core_loop::Core;

/// Between rounds in which no NameNode was active.
const PAUSE: Duration = Duration::from_secs(1);
/// How often a NameNode that has no partner is tried, as by Hadoop's clients.
const ROUNDS_FOR_ONE: usize = 10;
/// The most nameservices whose active NameNode is remembered.
const MOST_REMEMBERED: usize = 1000;
/// The answers are small, and the address is of a user's choosing.
const MOST_REPLY_BYTES: usize = 1 << 20;

pub struct NameNodes {
    core: Core,
    initiator: Initiator,
    barred_services: Vec<String>,
    options: ClientOptions,
    timeout: Duration,
    service_use_ip: bool,
    turns: Turns,
    /// Which NameNode of each nameservice answered last.
    actives: Mutex<HashMap<String, usize>>,
}

impl NameNodes {
    pub fn new(
        core: Core,
        initiator: Initiator,
        options: ClientOptions,
        settings: &RenewalSettings,
        service_use_ip: bool,
    ) -> Self {
        Self {
            core,
            barred_services: barred_services(initiator.principal(), &settings.hdfs),
            initiator,
            options: ClientOptions {
                max_frame_bytes: MOST_REPLY_BYTES,
                call_timeout: None,
                ..options
            },
            timeout: Duration::from_millis(settings.timeout_ms),
            service_use_ip,
            turns: Turns::new(settings.max_calls),
            actives: Mutex::default(),
        }
    }

    pub async fn renew(
        &self,
        target: &FileSystem,
        user: &Arc<str>,
        token: TokenProto,
    ) -> Result<u64, Failure> {
        let request = &RenewDelegationTokenRequestProto { token };
        let renew = |client: Client| async move { client.call::<RenewHdfsToken>(request).await };
        let response = self.call(target, user, self.auth(target)?, renew).await?;
        Ok(response.new_expiry_time.min(i64::MAX as u64))
    }

    /// A NameNode cancels for the renewer without a look at the password, and the one that we reach
    /// now need not be the one that renewed the token. So it must first renew it on this connection.
    pub async fn cancel(
        &self,
        target: &FileSystem,
        user: &Arc<str>,
        token: TokenProto,
    ) -> Result<(), Failure> {
        let proof = &RenewDelegationTokenRequestProto { token: token.clone() };
        let request = &CancelDelegationTokenRequestProto { token };
        let cancel = |client: Client| async move {
            client.call::<RenewHdfsToken>(proof).await?;
            client.call::<CancelHdfsToken>(request).await.map(drop)
        };
        self.call(target, user, self.auth(target)?, cancel).await
    }

    /// A new token of `user`'s, which we may renew.
    pub async fn obtain(
        &self,
        target: &FileSystem,
        user: &Arc<str>,
    ) -> Result<Option<Token>, Failure> {
        let service = self.service(target).await?;
        let request =
            &GetDelegationTokenRequestProto { renewer: self.initiator.principal().into() };
        let auth = self.auth(target)?.acting_for(&**user);
        let get = |client: Client| async move { client.call::<GetHdfsToken>(request).await };
        let Some(token) = self.call(target, user, auth, get).await?.token else {
            return Ok(None);
        };
        Token::of_hdfs(&TokenProto { service, ..token }, || Ok(target.clone())).map_err(other)
    }

    /// What a NodeManager's HDFS client will look a token up by.
    async fn service(&self, target: &FileSystem) -> Result<String, Failure> {
        if target.is_nameservice() {
            return Ok(target.service.clone());
        }
        if !self.service_use_ip {
            return Ok(target.service.to_lowercase());
        }
        let HostPort { host, port } = &target.name_nodes[0];
        let ip = crate::hosts::resolve(host).await;
        ip.map(|ip| format!("{ip}:{port}")).ok_or_else(|| other(format!("{host} has no address")))
    }

    fn auth(&self, target: &FileSystem) -> Result<Auth, Failure> {
        let server = match &target.principal {
            NameNodePrincipal::Pattern(pattern) => ServerPrincipal::new(None, Some(pattern)),
            NameNodePrincipal::Named(name) => ServerPrincipal::new(Some(name), None),
        };
        let server = server.map_err(other)?.barring(self.barred_services.clone());
        Ok(Auth::kerberos(self.initiator.clone(), server))
    }

    /// Goes round the NameNodes until one is active or the time is up. Each has its share of the
    /// time, so that a silent one does not hide its partner.
    async fn call<T, F: Future<Output = Result<T, Error>>>(
        &self,
        target: &FileSystem,
        user: &Arc<str>,
        auth: Auth,
        exchange: impl Fn(Client) -> F,
    ) -> Result<T, Failure> {
        let _turn = timeout(self.timeout, self.turns.take(user, target)).await.map_err(|_| {
            let text = format!("earlier calls kept it waiting for {:?}", self.timeout);
            Failure { kind: FailureKind::TimedOut, text }
        })?;
        let (count, deadline) = (target.name_nodes.len(), Instant::now() + self.timeout);
        let share = self.timeout / count as u32;
        let first = self.actives().get(&target.service).copied().unwrap_or(0);
        let mut rounds = 0;
        loop {
            let mut faults = Vec::new();
            for index in (first..first + count).map(|index| index % count) {
                let address = &target.name_nodes[index];
                let call = async { exchange(self.connect(address, auth.clone()).await?).await };
                let result = timeout_at(deadline.min(Instant::now() + share), call).await;
                match result.unwrap_or(Err(Error::Timeout(share))) {
                    Ok(response) => {
                        self.remember(target, index);
                        return Ok(response);
                    }
                    Err(error) if error.is_transient() => faults.push(failure(address, &error)),
                    Err(error) => return Err(failure(address, &error)),
                }
            }
            rounds += 1;
            if Instant::now() + 2 * PAUSE >= deadline || count == 1 && rounds == ROUNDS_FOR_ONE {
                return Err(joined(&faults));
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn connect(&self, address: &HostPort, auth: Auth) -> Result<Client, Error> {
        let address = (address.host.as_str(), address.port);
        let client = Client::connect(address, NAME_NODE, auth, self.options.clone()).await?;
        // The tokens are another ResourceManager's business now. This thread is about to end.
        if !self.core.is_entitled() {
            return std::future::pending().await;
        }
        Ok(client)
    }

    fn remember(&self, target: &FileSystem, index: usize) {
        if target.is_nameservice() {
            let mut actives = self.actives();
            if actives.len() >= MOST_REMEMBERED {
                actives.clear();
            }
            actives.insert(target.service.clone(), index);
        }
    }

    fn actives(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.actives.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A submitter chooses the address, and its server the principal. With a ticket for HTTP, or for a
/// ResourceManager, that server could pass for us there in one step.
fn barred_services(own_principal: &str, site: &HdfsKeys) -> Vec<String> {
    let own = Parts::of(own_principal).name;
    let is_shared = site.name_node_principal().is_some_and(|name| Parts::of(name).name == own);
    ["HTTP"].into_iter().chain((!is_shared).then_some(own)).map(str::to_owned).collect()
}

fn failure(address: &HostPort, error: &Error) -> Failure {
    use Exception::{AccessControl, Authorization, InvalidToken};
    let kind = match (error, error.exception()) {
        (Error::Timeout(_), _) => FailureKind::TimedOut,
        (_, Some(InvalidToken | AccessControl | Authorization)) => FailureKind::Refused,
        _ => FailureKind::Other,
    };
    // A Java server adds its stack trace.
    let line: String = error.to_string().chars().take_while(|&c| c != '\n').take(1000).collect();
    Failure { kind, text: format!("{address}: {line}") }
}

fn joined(faults: &[Failure]) -> Failure {
    let is_silent = faults.iter().any(|fault| fault.kind == FailureKind::TimedOut);
    let texts: Vec<_> = faults.iter().map(|fault| fault.text.as_str()).collect();
    let kind = if is_silent { FailureKind::TimedOut } else { FailureKind::Other };
    Failure { kind, text: texts.join("; ") }
}

fn other(text: String) -> Failure {
    Failure { kind: FailureKind::Other, text }
}
