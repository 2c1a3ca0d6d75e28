//! A NameNode's three methods, behind real Kerberos and privacy.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use hadoop_proto::common::*;
use hadoop_proto::ipc::server::{
    self, AuthMethod, Call, Caller, KerberosService, Qop, ServerOptions, Service,
};
use hadoop_proto::kerberos::Acceptor;
use hadoop_proto::methods::{GetHdfsToken, NAME_NODE, RenewHdfsToken};
use hadoop_proto::token::{HdfsIdentifier, kind};
use hadoop_proto::{Exception, Message, Method, RemoteError};
use ryarn_rig::{Kdc, wait_until};
use tokio::runtime::{Builder, Runtime};

const PASSWORD: &str = "the token's password";
const INTERVAL_MS: u64 = 2000;

pub struct MockNameNode {
    pub address: SocketAddr,
    calls: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Active,
    Standby,
    /// It renews once without a look at the password, and is a standby from then on.
    Careless,
}

struct Methods {
    manner: Manner,
    calls: Arc<Mutex<Vec<String>>>,
}

impl MockNameNode {
    pub fn start(kdc: &Kdc, manner: Manner) -> Self {
        Self::start_as(kdc, "nn/localhost", manner)
    }

    pub fn start_as(kdc: &Kdc, service: &str, manner: Manner) -> Self {
        let principal = kdc.principal(service);
        let acceptor = Acceptor::new(&principal, &kdc.keytab(service)).unwrap();
        let options = ServerOptions {
            kerberos: Some(KerberosService { principal, acceptor }),
            protection: vec![Qop::Privacy],
            ..ServerOptions::new(&[NAME_NODE], &[AuthMethod::Kerberos])
        };
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener =
            runtime.block_on(async { server::bind(([127, 0, 0, 1], 0).into()) }).unwrap();
        let (address, calls) = (listener.local_addr().unwrap(), Arc::default());
        runtime.spawn(server::serve(
            listener,
            options,
            Methods { manner, calls: Arc::clone(&calls) },
        ));
        Self { address, calls, _runtime: runtime }
    }

    /// How often it has been called so, as with `renew OWNER`.
    pub fn count(&self, call: &str) -> usize {
        self.calls.lock().unwrap().iter().filter(|made| *made == call).count()
    }

    #[track_caller]
    pub fn wait_for(&self, call: &str, times: usize) {
        wait_until(call, || self.count(call), |&count| count >= times);
    }
}

/// A token that any mock takes. Tests tell tokens apart by their owners.
pub fn hdfs_token(owner: &str, service: impl ToString) -> TokenProto {
    let (owner, renewer) = (owner.to_owned(), "rm".to_owned());
    let claim = HdfsIdentifier { owner, renewer, max_ms: 1 << 50, ..Default::default() };
    TokenProto {
        identifier: claim.encode(1, 1),
        password: PASSWORD.into(),
        kind: kind::HDFS_DELEGATION.into(),
        service: service.to_string(),
    }
}

impl Service for Methods {
    async fn call(&self, call: Call) -> Result<Vec<u8>, RemoteError> {
        assert_eq!(call.caller.principal.as_deref(), Some("rm/localhost@RYARN.TEST"));
        let token = match call.method() {
            GetHdfsToken::NAME => hdfs_token(&call.caller.user, ""),
            _ => call.decode::<RenewHdfsToken>()?.token,
        };
        let verb = call.method().trim_end_matches("DelegationToken");
        let owner = HdfsIdentifier::decode(&token.identifier).unwrap().owner;
        let mut calls = self.calls.lock().unwrap();
        let is_lax = self.manner == Manner::Careless && calls.is_empty();
        let is_standby = self.manner != Manner::Active && !is_lax;
        calls.push(format!("{verb} {owner}"));
        let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        match verb {
            _ if is_standby => Err(Exception::Standby.with("try the other")),
            "get" => Ok(GetDelegationTokenResponseProto { token: Some(token) }.encode_to_vec()),
            "cancel" => Ok(Vec::new()),
            _ if token.password != PASSWORD && !is_lax => {
                Err(Exception::AccessControl.with("wrong password"))
            }
            // Only some are short-lived, so that a late renewal on a busy machine ends no other.
            _ => {
                let life_ms = if owner == "brief" { INTERVAL_MS } else { 1000 * INTERVAL_MS };
                Ok(RenewDelegationTokenResponseProto { new_expiry_time: now_ms + life_ms }
                    .encode_to_vec())
            }
        }
    }

    async fn authorize(&self, _: &Caller) -> Result<(), RemoteError> {
        Ok(())
    }
}
