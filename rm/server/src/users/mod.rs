//! Who a caller is: their groups, and whether they may act for another.

mod groups;
mod nodes;

use std::sync::{Arc, PoisonError, RwLock};

use hadoop_proto::ipc::server::{self, AuthMethod, Call};
use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::Caller;
use ryarn_conf::{Acl, Principal, ProxyUsers, SchedulerKind, ServiceAcls, Settings};

pub use self::groups::Groups;
use crate::Login;

/// What a call is checked against. That tells whether the caller's groups can matter.
#[derive(Clone, Copy, Debug)]
pub enum Rules {
    None,
    /// Those on viewing and modifying applications.
    Applications,
    /// The queues' ACLs and placement rules, and those on applications.
    Queues,
    /// `yarn.admin.acl`.
    Admins,
    /// That and the queues' ACLs.
    QueueChanges,
}

/// A protocol, as `hadoop-policy.xml` guards it.
#[derive(Clone, Copy, Debug)]
pub enum Gate {
    Client,
    Master,
    Tracker,
    Admin,
    Ha,
}

/// Shared by the ports.
pub struct Users {
    pub groups: Groups,
    pub login: Arc<Login>,
    acls_enabled: bool,
    current: RwLock<Current>,
}

/// What refreshes replace.
struct Current {
    admins: Acl,
    proxy_users: Arc<ProxyUsers>,
    services: Option<Arc<ServiceAcls>>,
    queues_name_groups: bool,
}

impl Users {
    pub fn new(settings: &Settings, login: Arc<Login>) -> Self {
        let security = &settings.security;
        Self {
            groups: Groups::new(security.groups.clone()),
            login,
            acls_enabled: security.acls_enabled,
            current: RwLock::new(Current {
                admins: security.admin_acl.clone(),
                proxy_users: Arc::new(security.proxy_users.clone()),
                services: security.services.clone().map(Arc::new),
                queues_name_groups: queues_name_groups(settings),
            }),
        }
    }

    /// The caller, as the core needs them for `rules`.
    pub async fn caller(&self, call: &Call, rules: Rules) -> Result<Caller, RemoteError> {
        let user = self.principal(call, rules).await?;
        Ok(caller_as(call, user))
    }

    /// The calling user, with their groups only if `rules` may need them.
    pub async fn principal(
        &self,
        call: &Call,
        rules: Rules,
    ) -> Result<Arc<Principal>, RemoteError> {
        self.principal_of(&call.caller, rules).await
    }

    /// The same for a caller who may not have come by RPC.
    pub async fn principal_of(
        &self,
        caller: &server::Caller,
        rules: Rules,
    ) -> Result<Arc<Principal>, RemoteError> {
        let needs_groups = self.read(|current| match rules {
            Rules::None => false,
            Rules::Applications => self.acls_enabled && !current.admins.is_everyone(),
            Rules::Queues => self.acls_enabled || current.queues_name_groups,
            Rules::Admins => current.admins.names_groups(),
            Rules::QueueChanges => current.admins.names_groups() || current.queues_name_groups,
        });
        Ok(Arc::new(self.identify(caller, needs_groups).await?))
    }

    /// Admits a connection, unless it acts for a user whom `hadoop.proxyuser.*` does not let it.
    pub async fn authorize(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        // A token's proxy user was checked when the token was issued.
        let Some(real_user) =
            caller.real_user.as_ref().filter(|_| caller.auth_method != AuthMethod::Token)
        else {
            return Ok(());
        };
        let rules = self.read(|current| Arc::clone(&current.proxy_users));
        let ip = caller.peer.ip().to_canonical();
        if let Some(rule) = rules.0.get(real_user).filter(|rule| rule.allows_host(ip)) {
            let user = self.identify(caller, rule.acts_for.names_groups()).await?;
            if rules.may_impersonate(real_user, &user, ip) {
                return Ok(());
            }
        }
        Err(Exception::Authorization.with(format!(
            "user {real_user:?} may not act for {:?} from {ip} (hadoop.proxyuser.*)",
            caller.user
        )))
    }

    /// Refuses a caller whom `hadoop-policy.xml` keeps from a protocol.
    pub async fn check_service(
        &self,
        caller: &server::Caller,
        gate: Gate,
    ) -> Result<(), RemoteError> {
        let Some(acls) = self.read(|current| current.services.clone()) else {
            return Ok(());
        };
        let (acl, name) = match gate {
            Gate::Client => (&acls.client, "applicationclient"),
            Gate::Master => (&acls.master, "applicationmaster"),
            Gate::Tracker => (&acls.tracker, "resourcetracker"),
            Gate::Admin => (&acls.admin, "resourcemanager-administration"),
            Gate::Ha => (&acls.ha, "ha.service"),
        };
        let (user, ip) = (self.identify(caller, acl.names_groups()).await?, caller.peer.ip());
        if acl.allows(&user, ip) {
            return Ok(());
        }
        let message = format!(
            "user {:?} at {} is not authorized for this protocol \
             (security.{name}.protocol.* in hadoop-policy.xml)",
            user.name,
            ip.to_canonical()
        );
        Err(Exception::Authorization.with(message))
    }

    /// In a secure cluster, refuses a caller who is not `yarn.nodemanager.principal`.
    pub async fn check_node(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        let Some(expected) = self.login.node_principal() else {
            return Ok(());
        };
        nodes::check(caller, &expected, self.read(|current| current.services.is_some())).await
    }

    /// Refuses a caller whom `yarn.admin.acl` does not name. A standby has no core to ask.
    pub async fn check_admin(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        let user = self.principal_of(caller, Rules::Admins).await?;
        if self.read(|current| current.admins.allows(&user)) {
            return Ok(());
        }
        let message = format!("user {:?} is not an administrator (yarn.admin.acl)", user.name);
        Err(Exception::AccessControl.with(message))
    }

    /// The owner of a recovered application, with their groups if the queues may need them. A
    /// look-up that fails must not stop the recovery.
    pub async fn owner(&self, name: &str) -> Arc<Principal> {
        let mut owner = Principal::new(name, &[]);
        if self.read(|current| current.queues_name_groups) {
            owner.groups = self.groups.of(name).await.unwrap_or_default();
        }
        Arc::new(owner)
    }

    pub fn set_admins(&self, admins: Acl) {
        self.write(|current| current.admins = admins);
    }

    /// Whether there are service ACLs at all is settled at the start.
    pub fn set_service_acls(&self, acls: Option<ServiceAcls>) -> Result<(), RemoteError> {
        let Some(acls) = acls.filter(|_| self.read(|current| current.services.is_some())) else {
            return Err(Exception::Yarn.with(
                "hadoop.security.authorization is not true, or was not at the start; \
                 changing it takes a restart",
            ));
        };
        self.write(|current| current.services = Some(Arc::new(acls)));
        Ok(())
    }

    pub fn set_proxy_users(&self, proxy_users: ProxyUsers) {
        self.write(|current| current.proxy_users = Arc::new(proxy_users));
    }

    /// Starts looking up groups if these queues need that. It comes before the core has them, so
    /// that they do not judge callers whose groups were left out.
    pub fn expect_queues(&self, settings: &Settings) {
        let names_groups = queues_name_groups(settings);
        self.write(|current| current.queues_name_groups |= names_groups);
    }

    async fn identify(
        &self,
        caller: &server::Caller,
        with_groups: bool,
    ) -> Result<Principal, RemoteError> {
        let groups = match with_groups {
            true => self.groups.of(&caller.user).await?,
            false => Vec::new(),
        };
        Ok(Principal {
            name: caller.user.as_str().into(),
            real_user: caller.real_user.as_deref().map(Into::into),
            groups,
        })
    }

    fn read<T>(&self, read: impl FnOnce(&Current) -> T) -> T {
        read(&self.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn write(&self, write: impl FnOnce(&mut Current)) {
        write(&mut self.current.write().unwrap_or_else(PoisonError::into_inner));
    }
}

/// `user`, calling from where `call` came from.
pub fn caller_as(call: &Call, user: Arc<Principal>) -> Caller {
    let address = Some(call.caller.peer.ip().to_canonical());
    Caller::User { user, address }
}

/// The user whom Hadoop would take this process for: `HADOOP_USER_NAME`, else the system's.
pub fn own_user() -> Option<String> {
    let named = std::env::var("HADOOP_USER_NAME").ok();
    named.filter(|name| !name.is_empty()).or_else(|| {
        let user = nix::unistd::User::from_uid(nix::unistd::getuid());
        Some(user.ok()??.name)
    })
}

/// `yarn.admin.acl`, and the user whom the ResourceManager runs or has logged in as.
pub fn admins(settings: &Settings, login: &Login) -> Acl {
    let acl = settings.security.admin_acl.clone();
    match login.user().map(str::to_owned).or_else(own_user) {
        Some(user) => acl.with_user(&user),
        None => acl,
    }
}

fn queues_name_groups(settings: &Settings) -> bool {
    let (capacity, fair) = (&settings.scheduler.capacity, &settings.scheduler.fair);
    if settings.sla.as_ref().is_some_and(|sla| sla.acl.names_groups()) {
        return true;
    }
    match settings.scheduler.kind {
        SchedulerKind::Capacity => {
            capacity.mapping_rules.iter().any(|rule| rule.uses_groups())
                || capacity.root.walk().any(|queue| {
                    queue.submit_acl.names_groups() || queue.administer_acl.names_groups()
                })
        }
        SchedulerKind::Fair => {
            fair.placement_rules.iter().any(|rule| rule.uses_groups())
                || fair.root.walk().any(|queue| {
                    queue.submit_acl.names_groups() || queue.administer_acl.names_groups()
                })
        }
        SchedulerKind::Fifo => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_proxy_needs_both_the_user_and_the_host() {
        let settings = Settings::from_pairs([
            ("hadoop.user.group.static.mapping.overrides", "ann=staff;bob=guests"),
            ("hadoop.proxyuser.oozie.groups", "staff"),
            ("hadoop.proxyuser.oozie.hosts", "127.0.0.1"),
        ]);
        let users = Users::new(&settings.unwrap(), Arc::default());
        for (real_user, user, peer, is_admitted) in [
            (None, "bob", "127.0.0.2:1", true),
            (Some("oozie"), "ann", "127.0.0.1:1", true),
            (Some("oozie"), "ann", "127.0.0.2:1", false),
            (Some("oozie"), "bob", "127.0.0.1:1", false),
            (Some("hue"), "ann", "127.0.0.1:1", false),
        ] {
            let caller = server::Caller {
                user: user.to_owned(),
                real_user: real_user.map(Into::into),
                principal: None,
                auth_method: AuthMethod::Simple,
                token_identifier: None,
                peer: peer.parse().unwrap(),
            };
            let verdict = users.authorize(&caller).await;
            assert_eq!(verdict.is_ok(), is_admitted, "{caller:?}");
        }
    }
}
