//! Who makes a request, and their way to the loop.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Query};
use axum::http::request::Parts;
use hadoop_proto::Exception;
use hadoop_proto::ipc::server::{self, AuthMethod};
use ryarn_cluster::{Call, Caller};
use ryarn_conf::Principal;
use ryarn_server::{Rules, Serving, Stage, Users};

use crate::{Site, WebError};

/// Hadoop's name for a visitor who gives none.
const STATIC_USER: &str = "dr.who";

/// One request's caller, at an active ResourceManager.
#[derive(Clone)]
pub struct Visit {
    pub caller: server::Caller,
    pub users: Arc<Users>,
    pub serving: Serving,
}

#[derive(serde::Deserialize)]
struct Identity {
    #[serde(rename = "user.name")]
    user: Option<String>,
}

impl Visit {
    /// Puts a request to the core for the caller, who will be checked against `rules`.
    pub async fn ask<C: Call>(&self, rules: Rules, call: C) -> Result<C::Answer, WebError> {
        let user = self.principal(rules).await?;
        let address = Some(self.caller.peer.ip().to_canonical());
        Ok(self.serving.core.call(Caller::User { user, address }, call).await?)
    }

    /// The caller, with their groups if `rules` may need them.
    pub async fn principal(&self, rules: Rules) -> Result<Arc<Principal>, WebError> {
        Ok(self.users.principal_of(&self.caller, rules).await?)
    }
}

impl FromRequestParts<Site> for Visit {
    type Rejection = WebError;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, WebError> {
        let Stage { users, serving } = site.stages.borrow().clone();
        let serving =
            serving.ok_or_else(|| Exception::Standby.with("this ResourceManager is not active"))?;
        let Query(identity) = Query::<Identity>::try_from_uri(&parts.uri)
            .map_err(|error| WebError::BadRequest(error.body_text()))?;
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>();
        let caller = server::Caller {
            user: identity.user.filter(|user| !user.is_empty()).unwrap_or(STATIC_USER.into()),
            real_user: None,
            auth_method: AuthMethod::Simple,
            token_identifier: None,
            peer: peer.expect("the port gives every request its peer").0,
        };
        Ok(Self { caller, users, serving })
    }
}
