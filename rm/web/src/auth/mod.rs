//! Who makes a request: by a name, a Kerberos ticket, a delegation token or the cookie.

pub(crate) mod cookie;
mod spnego;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::header::{SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hadoop_proto::ipc::server::{AuthMethod, Caller};
use hadoop_proto::token::from_url_text;
use hadoop_proto::{Exception, RemoteError};
use ryarn_conf::{HttpAuthentication, Problem, Settings};
use ryarn_server::wall_ms;

use self::cookie::{Cookies, Session};
use self::spnego::Spnego;
use crate::rest::RestError;
use crate::{Site, WebError};

/// The query parameter that may hold a delegation token.
pub(crate) const TOKEN_PARAMETER: &str = "delegation";
const TOKEN_HEADERS: [&str; 2] = ["x-hadoop-delegation-token", "hadoop-yarn-auth-delegation-token"];
const MOST_NAME_BYTES: usize = 1024;

/// Checks what callers show.
pub(crate) struct Authenticator {
    scheme: Scheme,
    cookies: Cookies,
}

enum Scheme {
    None,
    Simple { admits_nameless: bool },
    Spnego(Spnego),
}

/// Why a request gets no further.
pub(crate) enum Refusal {
    /// It has shown nothing. With the scheme that would do, and what to say.
    Challenge(&'static str, &'static str),
    /// What it has shown does not count.
    Rejected(String),
    Other(WebError),
}

/// One request, before it has a caller.
struct Arrival<'a> {
    site: &'a Site,
    head: &'a Parts,
    query: &'a [(String, String)],
    peer: SocketAddr,
}

/// Gives a request its caller, or refuses it.
pub(crate) async fn identify(
    State((site, authenticator)): State<(Site, Arc<Authenticator>)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Query(query): Query<Vec<(String, String)>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    let arrival = Arrival { site: &site, head: &head, query: &query, peer };
    let mut reply_headers = HeaderMap::new();
    let caller = authenticator.caller(&arrival, &mut reply_headers).await?;
    arrival.refuse_token_operation()?;
    head.extensions.insert(caller);
    let mut response = next.run(Request::from_parts(head, body)).await;
    for (name, value) in &reply_headers {
        response.headers_mut().append(name, value.clone());
    }
    Ok(response)
}

impl Authenticator {
    /// Opens the keytab and the cookie's secret.
    pub fn new(settings: &Settings, notices: &mut Vec<Problem>) -> Result<Self, Problem> {
        let cookies = Cookies::new(&settings.http, notices);
        let scheme = match &settings.http.authentication {
            HttpAuthentication::None => Scheme::None,
            &HttpAuthentication::Simple { admits_nameless } => Scheme::Simple { admits_nameless },
            HttpAuthentication::Spnego(spnego) => {
                Scheme::Spnego(Spnego::new(spnego, &settings.addresses.webapp)?)
            }
        };
        Ok(Self { scheme, cookies })
    }

    /// What a request shows itself goes before its cookie, except a ticket: clients send one with
    /// each request, and it costs more to check.
    async fn caller(
        &self,
        arrival: &Arrival<'_>,
        reply: &mut HeaderMap,
    ) -> Result<Caller, Refusal> {
        if let Some(token) = arrival.token() {
            return arrival.owner_of(token).await;
        }
        let (head, now_ms) = (arrival.head, wall_ms());
        let remembered = self.cookies.read(&head.headers, now_ms);
        let begin = |user, principal| Some(self.cookies.begin(user, principal, now_ms));
        let (session, method) = match &self.scheme {
            Scheme::None => (None, AuthMethod::Simple),
            Scheme::Simple { admits_nameless } => match arrival.name("user.name")? {
                Some(name) => (begin(name.clone(), name), AuthMethod::Simple),
                None if remembered.is_some() || *admits_nameless => {
                    (remembered.clone(), AuthMethod::Simple)
                }
                None => {
                    return Err(Refusal::Challenge(
                        "PseudoAuth",
                        "say who you are with ?user.name=NAME",
                    ));
                }
            },
            Scheme::Spnego(spnego) if remembered.is_some() || spnego.is_open(head.uri.path()) => {
                (remembered.clone(), AuthMethod::Kerberos)
            }
            Scheme::Spnego(spnego) => {
                let principal = spnego.accept(&head.headers, reply).await?;
                let user = arrival.site.stages.borrow().users.login.short_name(&principal);
                (begin(user.map_err(Refusal::Rejected)?, principal), AuthMethod::Kerberos)
            }
        };
        let Some(session) = session else {
            return Ok(arrival.as_user(arrival.site.settings.http.static_user.clone()));
        };
        if self.cookies.are_renewed() || Some(&session) != remembered.as_ref() {
            reply.extend(self.cookies.write(&session, now_ms).map(|cookie| (SET_COOKIE, cookie)));
        }
        arrival.in_session(session, method)
    }
}

impl Arrival<'_> {
    fn parameter(&self, name: &str) -> Option<&str> {
        let (_, value) = self.query.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// A parameter that names a user.
    fn name(&self, parameter: &str) -> Result<Option<String>, WebError> {
        let name = self.parameter(parameter);
        if name.is_some_and(|name| name.len() > MOST_NAME_BYTES || name.contains(char::is_control))
        {
            let rule = format!("at most {MOST_NAME_BYTES} bytes, and no control character");
            return Err(WebError::BadRequest(format!("a user's name has {rule}")));
        }
        Ok(name.map(str::to_owned))
    }

    fn token(&self) -> Option<&[u8]> {
        let headers = TOKEN_HEADERS.iter().filter_map(|&name| self.head.headers.get(name));
        let shown = headers.map(|value| value.as_bytes()).find(|value| !value.is_empty());
        let shown = shown.or_else(|| self.parameter(TOKEN_PARAMETER).map(str::as_bytes));
        shown.filter(|_| self.site.settings.http.takes_tokens)
    }

    /// As on stock, `doAs` does not count beside a token.
    async fn owner_of(&self, token: &[u8]) -> Result<Caller, Refusal> {
        let token = from_url_text(&String::from_utf8_lossy(token));
        let token = token.map_err(|error| Refusal::Rejected(format!("the token: {error}")))?;
        let standby = || Exception::Standby.with("only the active ResourceManager knows tokens");
        Ok(self.site.serving().ok_or_else(standby)?.tokens.verify(&token, self.peer).await?)
    }

    /// Whether they may act for the user of `doAs` is checked when they become a `Visitor`.
    fn in_session(&self, session: Session, auth_method: AuthMethod) -> Result<Caller, Refusal> {
        let (user, real_user) = match self.name("doAs")? {
            Some(other) => (other, Some(session.user)),
            None => (session.user, None),
        };
        let principal = (auth_method == AuthMethod::Kerberos).then_some(session.principal);
        Ok(Caller { real_user, principal, auth_method, ..self.as_user(user) })
    }

    fn as_user(&self, user: String) -> Caller {
        Caller {
            user,
            real_user: None,
            principal: None,
            auth_method: AuthMethod::Simple,
            token_identifier: None,
            peer: self.peer,
        }
    }

    /// Stock's filter carries these out on any path. A 200 from the route would seem to say that
    /// it had been done. An AM may have such operations of its own.
    fn refuse_token_operation(&self) -> Result<(), WebError> {
        let operation = self.parameter("op").unwrap_or_default().to_ascii_uppercase();
        let verb = operation.strip_suffix("DELEGATIONTOKEN");
        if matches!(verb, Some("GET" | "RENEW" | "CANCEL"))
            && !crate::proxy::serves(self.head.uri.path())
        {
            let words =
                format!("op={operation} is not served: use /ws/v1/cluster/delegation-token");
            return Err(WebError::BadRequest(words));
        }
        Ok(())
    }
}

impl From<WebError> for Refusal {
    fn from(error: WebError) -> Self {
        Self::Other(error)
    }
}

impl From<RemoteError> for Refusal {
    fn from(error: RemoteError) -> Self {
        match error.class {
            Exception::Standby => Self::Other(error.into()),
            _ => Self::Rejected(error.message),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        const CLASS: &str =
            "org.apache.hadoop.security.authentication.client.AuthenticationException";
        match self {
            Self::Challenge(scheme, words) => {
                let challenge = [(WWW_AUTHENTICATE, scheme)];
                (StatusCode::UNAUTHORIZED, challenge, format!("{words}\n")).into_response()
            }
            Self::Rejected(cause) => {
                tracing::debug!(?cause, "an HTTP caller is refused");
                RestError::new(StatusCode::FORBIDDEN, CLASS, cause).into_response()
            }
            Self::Other(error) => error.into_response(),
        }
    }
}
