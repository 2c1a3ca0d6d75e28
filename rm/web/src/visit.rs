//! Who makes a request, and their way to the loop.
//!
//! As in Hadoop's simple mode, callers are who they say they are. So the cookie, which only repeats
//! a `user.name`, is not signed.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts, Query, Request, State};
use axum::http::header::{COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hadoop_proto::Exception;
use hadoop_proto::ipc::server::{self, AuthMethod};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ryarn_cluster::{Call, Caller};
use ryarn_conf::Principal;
use ryarn_server::{Rules, Serving, Users, wall_ms};

use crate::{Site, WebError};

const COOKIE_NAME: &str = "hadoop.auth";
const MOST_NAME_BYTES: usize = 1024;
/// What Java's `URLEncoder` escapes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'*');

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
}

impl Visit {
    /// Puts a request to the core for the caller, who will be checked against `rules`. It waits
    /// while HTTP has had its share of the loop.
    pub async fn ask<C: Call>(&self, rules: Rules, call: C) -> Result<C::Answer, WebError> {
        let user = self.principal(rules).await?;
        let address = Some(self.caller.peer.ip().to_canonical());
        Ok(self.serving.core.call_rationed(Caller::User { user, address }, call).await?)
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

/// Gives a request its caller, and a caller who gives a name the cookie that repeats it.
pub(crate) async fn identify(
    State(site): State<Site>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Query(query): Query<Vec<(String, String)>>,
    mut request: Request,
    next: Next,
) -> Result<Response, WebError> {
    let parameter = |name| {
        let mut named = query.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
        named.next().map(|(_, value)| value.clone()).filter(|value| !value.is_empty())
    };
    let (named, remembered) = (parameter("user.name"), remembered_name(request.headers()));
    let known = named.clone().or(remembered);
    let acted_for = parameter("doAs").filter(|_| known.is_some());
    let Some(own) = known.or_else(|| site.settings.http.static_user.clone()) else {
        let challenge = [(WWW_AUTHENTICATE, "PseudoAuth")];
        let message = "say who you are with ?user.name=NAME\n";
        return Ok((StatusCode::UNAUTHORIZED, challenge, message).into_response());
    };
    if !acted_for.iter().chain([&own]).all(|name| is_name(name)) {
        let rule = format!("at most {MOST_NAME_BYTES} bytes, and no control character");
        return Err(WebError::BadRequest(format!("a user's name has {rule}")));
    }
    let (user, real_user) = match acted_for {
        Some(user) => (user, Some(own)),
        None => (own, None),
    };
    let auth_method = AuthMethod::Simple;
    let caller = server::Caller {
        user,
        real_user,
        principal: None,
        auth_method,
        token_identifier: None,
        peer,
    };
    request.extensions_mut().insert(caller);
    let mut response = next.run(request).await;
    if let Some(name) = named {
        let cookie = cookie(&name, site.settings.http.cookie_validity_s);
        response.headers_mut().append(SET_COOKIE, cookie);
    }
    Ok(response)
}

/// A user's name as it stands in a cookie.
pub(crate) fn escaped(name: &str) -> impl std::fmt::Display {
    utf8_percent_encode(name, ESCAPED)
}

fn is_name(name: &str) -> bool {
    name.len() <= MOST_NAME_BYTES && !name.contains(char::is_control)
}

/// Hadoop's clients parse it.
fn cookie(name: &str, validity_s: u64) -> HeaderValue {
    let (name, expiry_ms) = (escaped(name), wall_ms() + validity_s * 1000);
    let token = format!("u={name}&p={name}&t=simple&e={expiry_ms}");
    let cookie = format!("{COOKIE_NAME}=\"{token}\"; Path=/; HttpOnly; SameSite=Strict");
    cookie.try_into().expect("the name is escaped")
}

fn remembered_name(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(|line| line.split(';')).filter_map(|it| it.split_once('='));
    let token = cookies.find(|(name, _)| name.trim() == COOKIE_NAME)?.1.trim().trim_matches('"');
    let field = |prefix| token.split('&').find_map(|field| field.strip_prefix(prefix));
    field("e=")?.parse().ok().filter(|&expiry_ms: &u64| expiry_ms > wall_ms())?;
    let name = percent_decode_str(field("u=")?).decode_utf8().ok()?;
    (!name.is_empty() && is_name(&name)).then(|| name.into_owned())
}
