//! Kerberos over HTTP (RFC 4559).

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hadoop_proto::kerberos::{Acceptor, with_host};
use ryarn_conf::{Address, Problem, SpnegoSettings};

use super::Refusal;

const SCHEME: &str = "Negotiate";

pub(super) struct Spnego {
    acceptor: Acceptor,
    open_paths: Vec<String>,
}

impl Spnego {
    /// Checks that the keytab holds the principal. As on stock, `_HOST` is the port's own host.
    pub fn new(settings: &SpnegoSettings, address: &Address) -> Result<Self, Problem> {
        let principal = Some(&settings.principal.value).filter(|name| *name != "*");
        let principal = principal.map(|name| with_host(name, &address.advertised.host));
        let acceptor = Acceptor::for_http(principal.as_deref(), &settings.keytab.value);
        let acceptor = acceptor.map_err(|error| settings.keytab.problem(error.to_string()))?;
        Ok(Self { acceptor, open_paths: settings.open_paths.clone() })
    }

    /// Whether the site has let callers without a ticket in here.
    pub fn is_open(&self, path: &str) -> bool {
        self.open_paths.iter().any(|open| open == path)
    }

    /// The principal whose ticket the request has. `reply` gets our proof for the client.
    pub async fn accept(
        &self,
        request: &HeaderMap,
        reply: &mut HeaderMap,
    ) -> Result<String, Refusal> {
        let offer = request.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let Some((_, token)) = offer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(SCHEME))
        else {
            return Err(Refusal::Challenge(
                SCHEME,
                "a Kerberos ticket is needed, as curl --negotiate sends",
            ));
        };
        let token = STANDARD.decode(token.trim());
        let token = token.map_err(|_| Refusal::Rejected("the ticket is not Base64".into()))?;
        let accepted = self.acceptor.accept(token).await;
        let accepted = accepted.map_err(|error| Refusal::Rejected(error.to_string()))?;
        if !accepted.reply.is_empty() {
            let proof = format!("{SCHEME} {}", STANDARD.encode(&accepted.reply));
            reply.insert(WWW_AUTHENTICATE, proof.try_into().expect("Base64 can stand in a header"));
        }
        Ok(accepted.client)
    }
}
