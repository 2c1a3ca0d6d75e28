//! `/delegation-token`: getting, renewing and cancelling the ResourceManager's delegation tokens.

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use hadoop_proto::common::TokenProto;
use hadoop_proto::ipc::server::AuthMethod;
use hadoop_proto::token::{from_url_text, url_text};
use ryarn_server::TokenError;

use super::{Element, Reply, Rest, RestError, Root};

const HEADER: &str = "Hadoop-YARN-RM-Delegation-Token";
const ROOT: Root = Root::Bare("delegation-token");

/// `POST /delegation-token`.
pub async fn get(rest: Rest, body: Result<Element, RestError>) -> Reply {
    check_kerberos(&rest)?;
    let body = body?;
    let renewer = body.text("renewer").unwrap_or_default();
    let issued = rest.serving.tokens.get(&rest.caller, renewer).await?;
    Ok(rest.format.reply(ROOT, |doc| {
        doc.field("token", url_text(&issued.token))
            .field("renewer", body.text("renewer"))
            .field("owner", &issued.owner)
            .field("kind", &issued.token.kind)
            .field("expiration-time", issued.expiry_ms)
            .field("max-validity", issued.max_ms);
    }))
}

/// `POST /delegation-token/expiration`.
pub async fn renew(rest: Rest, headers: HeaderMap) -> Reply {
    check_kerberos(&rest)?;
    let expiry_ms = rest.serving.tokens.renew(&rest.caller, &token(&headers)?).await?;
    Ok(rest.format.reply(ROOT, |doc| _ = doc.field("expiration-time", expiry_ms)))
}

/// `DELETE /delegation-token`.
pub async fn cancel(rest: Rest, headers: HeaderMap) -> Reply {
    check_kerberos(&rest)?;
    rest.serving.tokens.cancel(&rest.caller, &token(&headers)?).await?;
    Ok(StatusCode::OK.into_response())
}

/// Over REST this holds in a cluster without Kerberos too.
fn check_kerberos(rest: &Rest) -> Result<(), RestError> {
    if rest.caller.auth_method != AuthMethod::Kerberos {
        let fault = "delegation tokens are only for callers that Kerberos has authenticated";
        return Err(RestError::forbidden(fault));
    }
    Ok(())
}

fn token(headers: &HeaderMap) -> Result<TokenProto, RestError> {
    let missing = || RestError::bad_request(format!("the token must be in the header {HEADER}"));
    let text = String::from_utf8_lossy(headers.get(HEADER).ok_or_else(missing)?.as_bytes());
    from_url_text(&text).map_err(|error| RestError::bad_request(format!("{HEADER}: {error}")))
}

impl From<TokenError> for RestError {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::Invalid(cause) => Self::bad_request(cause),
            TokenError::Denied(cause) => Self::forbidden(cause),
            TokenError::Other(error) => error.into(),
        }
    }
}
