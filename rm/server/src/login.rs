//! Who the ResourceManager is, and how it and its callers authenticate. Settled at the start.

use std::sync::Arc;

use hadoop_proto::ipc::client::ClientOptions;
use hadoop_proto::ipc::server::{AuthMethod, KerberosService, Qop, ServerOptions, ShortNames};
use hadoop_proto::kerberos::{self, Acceptor, Initiator};
use ryarn_conf::{AuthToLocal, HttpAuthentication, KerberosSettings, RpcProtection, Settings};

const AUTHENTICATION: &str = "hadoop.security.authentication";
const PRINCIPAL: &str = "yarn.resourcemanager.principal";
const KEYTAB: &str = "yarn.resourcemanager.keytab";

/// The default is that of a cluster without Kerberos.
pub struct Login {
    kerberos: Option<Kerberos>,
    protection: Vec<Qop>,
    rules: AuthToLocal,
    default_realm: String,
}

struct Kerberos {
    settings: KerberosSettings,
    acceptor: Acceptor,
    /// The same keys, for tickets inside SPNEGO.
    negotiator: Acceptor,
    initiator: Initiator,
    /// Our short name.
    user: String,
}

/// A setting that this machine cannot honour.
#[derive(Debug, thiserror::Error)]
#[error("{key}: {message}")]
pub struct LoginError {
    pub key: &'static str,
    pub message: String,
}

impl Login {
    /// Checks the library, the keytabs and our own name. It blocks, and asks no KDC.
    pub fn new(settings: &Settings) -> Result<Self, LoginError> {
        let security = &settings.security;
        let rules = security.auth_to_local.clone();
        let default_realm = match &security.kerberos {
            Some(_) => kerberos::default_realm().map_err(at(AUTHENTICATION))?,
            None if matches!(settings.http.authentication, HttpAuthentication::Spnego(_)) => {
                kerberos::default_realm().map_err(at("hadoop.http.authentication.type"))?
            }
            // As on stock, DEFAULT then matches nothing on a machine without Kerberos.
            None if rules.needs_default_realm() => kerberos::default_realm().unwrap_or_default(),
            None => String::new(),
        };
        let protection = security.protection.iter().copied().map(qop).collect();
        let mut login = Self { kerberos: None, protection, rules, default_realm };
        if let Some(own) = &security.kerberos {
            let host = &settings.addresses.client.advertised.host;
            let principal = kerberos::with_host(&own.principal, host);
            let initiator = Initiator::from_keytab(&principal, &own.keytab).map_err(at(KEYTAB))?;
            login.kerberos = Some(Kerberos {
                settings: own.clone(),
                acceptor: Acceptor::new(&principal, &own.keytab).map_err(at(KEYTAB))?,
                negotiator: Acceptor::for_http(Some(&principal), &own.keytab)
                    .map_err(at(KEYTAB))?,
                user: login.short_name(initiator.principal()).map_err(at(PRINCIPAL))?,
                initiator,
            });
        }
        if let Some(zookeeper) = &settings.zookeeper.kerberos {
            ryarn_store::zookeeper::initiator(zookeeper).map_err(at(zookeeper.wanted_by))?;
        }
        Ok(login)
    }

    /// Has the KDC confirm our keys, since stale ones would lock every caller out. One that is away
    /// does not stop the start: callers who have tickets need none.
    pub(crate) fn log_in(&self) -> Result<(), LoginError> {
        match self.initiator().map_or(Ok(()), Initiator::log_in) {
            Err(error) if error.is_passing() => tracing::warn!("{error}"),
            outcome => outcome.map_err(at(KEYTAB))?,
        }
        Ok(())
    }

    /// Applies `hadoop.security.auth_to_local`.
    pub fn short_name(&self, name: &str) -> Result<String, String> {
        self.rules.short_name(name, &self.default_realm)
    }

    /// The same, as a port wants it.
    pub fn short_names(self: &Arc<Self>) -> ShortNames {
        let login = Arc::clone(self);
        ShortNames::new(move |name| login.short_name(name))
    }

    /// Checks SPNEGO tokens for our principal, in a secure cluster.
    pub fn negotiator(&self) -> Option<&Acceptor> {
        self.kerberos.as_ref().map(|kerberos| &kerberos.negotiator)
    }

    /// Our way to tickets, in a secure cluster. It logs in again by itself.
    pub fn initiator(&self) -> Option<&Initiator> {
        self.kerberos.as_ref().map(|kerberos| &kerberos.initiator)
    }

    /// Our short name, in a secure cluster.
    pub fn user(&self) -> Option<&str> {
        self.kerberos.as_ref().map(|kerberos| kerberos.user.as_str())
    }

    /// The NodeManagers' principal, with its realm. It may hold `_HOST`.
    pub(crate) fn node_principal(&self) -> Option<String> {
        let principal = self.kerberos.as_ref()?.settings.node_principal.as_ref()?;
        Some(match principal.contains('@') {
            true => principal.clone(),
            false => format!("{principal}@{}", self.default_realm),
        })
    }

    /// The method of callers who hold no token.
    pub(crate) fn method(&self) -> AuthMethod {
        if self.kerberos.is_some() { AuthMethod::Kerberos } else { AuthMethod::Simple }
    }

    /// `options` with our keys, protection and names.
    pub(crate) fn secure(self: &Arc<Self>, options: ServerOptions) -> ServerOptions {
        ServerOptions {
            protection: self.protection.clone(),
            kerberos: self.kerberos.as_ref().map(|kerberos| KerberosService {
                principal: kerberos.initiator.principal().to_owned(),
                acceptor: kerberos.acceptor.clone(),
            }),
            short_names: self.short_names(),
            ..options
        }
    }

    /// For our calls to other servers.
    pub fn client_options(&self) -> ClientOptions {
        let kerberos = self.kerberos.as_ref();
        ClientOptions {
            protection: self.protection.clone(),
            allow_simple_fallback: kerberos.is_none_or(|it| it.settings.allows_simple_fallback),
            ..ClientOptions::default()
        }
    }
}

impl Default for Login {
    fn default() -> Self {
        let (rules, protection) = (AuthToLocal::default(), vec![Qop::Authentication]);
        Self { kerberos: None, protection, rules, default_realm: String::new() }
    }
}

/// A level of the configuration, as SASL knows it.
pub fn qop(level: RpcProtection) -> Qop {
    match level {
        RpcProtection::Authentication => Qop::Authentication,
        RpcProtection::Integrity => Qop::Integrity,
        RpcProtection::Privacy => Qop::Privacy,
    }
}

fn at<E: ToString>(key: &'static str) -> impl Fn(E) -> LoginError {
    move |error| LoginError { key, message: error.to_string() }
}
