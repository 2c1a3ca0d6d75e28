//! A request's caller, and their way to the loop.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Method;
use axum::http::request::Parts;
use hadoop_proto::Exception;
use hadoop_proto::ipc::server;
use ryarn_cluster::{Call, Caller};
use ryarn_conf::Principal;
use ryarn_server::logs::audit;
use ryarn_server::{Gate, Rules, Serving, Users};

use crate::{Site, WebError};

/// One request's caller, at an active ResourceManager or a standby.
#[derive(Clone)]
pub struct Visitor {
    pub caller: server::Caller,
    pub users: Arc<Users>,
}

/// One request's caller, at an active ResourceManager.
#[derive(Clone)]
pub struct Visit {
    pub caller: server::Caller,
    pub users: Arc<Users>,
    pub serving: Serving,
}

impl Visitor {
    /// Their visit, unless this ResourceManager is a standby.
    pub fn visit(self, site: &Site) -> Option<Visit> {
        let Self { caller, users } = self;
        Some(Visit { caller, users, serving: site.serving()? })
    }

    /// Refuses a caller whom `hadoop-policy.xml` keeps from doing the same by RPC. What the static
    /// user may read is left to the port's own settings, so that dashboards work as on stock.
    pub async fn check_service(
        &self,
        site: &Site,
        gate: Gate,
        method: &Method,
    ) -> Result<(), WebError> {
        if method.is_safe() && self.caller.user == site.settings.http.static_user {
            return Ok(());
        }
        Ok(self.users.check_service(&self.caller, gate).await?)
    }
}

impl Visit {
    /// Puts a request to the core for the caller, who will be checked against `rules`. It waits
    /// while HTTP has had its share of the loop.
    pub async fn ask<C: Call>(&self, rules: Rules, call: C) -> Result<C::Answer, WebError> {
        let user = self.principal(rules).await?;
        let address = Some(self.caller.peer.ip().to_canonical());
        Ok(self.serving.core.call_rationed(Caller::User { user, address }, call).await?)
    }

    /// Does what the admin port's method `operation` does, with the same audit line.
    pub async fn administer(&self, operation: &str, call: impl Call) -> Result<(), WebError> {
        let outcome = self.ask(Rules::Admins, call).await.map(drop);
        let failure = outcome.as_ref().err().map(ToString::to_string);
        let address = Some(self.caller.peer.ip().to_canonical());
        audit::administration(&self.caller.user, address, operation, failure.as_deref());
        outcome
    }

    /// The caller, with their groups if `rules` may need them.
    pub async fn principal(&self, rules: Rules) -> Result<Arc<Principal>, WebError> {
        Ok(self.users.principal_of(&self.caller, rules).await?)
    }
}

impl FromRequestParts<Site> for Visitor {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, WebError> {
        let caller = parts.extensions.get::<server::Caller>();
        let caller = caller.expect("every request has been through `identify`").clone();
        let users = Arc::clone(&site.stages.borrow().users);
        users.authorize(&caller).await.map_err(|error| WebError::Forbidden(error.message))?;
        Ok(Self { caller, users })
    }
}

impl FromRequestParts<Site> for Visit {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, WebError> {
        let visit = Visitor::from_request_parts(parts, site).await?.visit(site);
        Ok(visit.ok_or_else(|| Exception::Standby.with("this ResourceManager is not active"))?)
    }
}
