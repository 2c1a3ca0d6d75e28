//! Who makes a call, from its metadata.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hadoop_proto::common::{TokenProto, UserInformationProto};
use hadoop_proto::ipc::server::{Caller, Proved, Service, identify};
use hadoop_proto::{Exception, Message, RemoteError};
use ryarn_server::Users;
use subtle::ConstantTimeEq;
use tonic::metadata::MetadataMap;

const USER: &str = "hadoop-user";
const REAL_USER: &str = "hadoop-real-user";
const TOKEN: &str = "hadoop-token-bin";
const KERBEROS: &str = "authorization";

/// What a call says of its caller.
pub(crate) struct Claims<'a> {
    pub metadata: &'a MetadataMap,
    pub peer: SocketAddr,
    pub users: &'a Users,
}

impl Claims<'_> {
    /// The caller, whom `service` has admitted as it would a connection.
    pub async fn admit(
        &self,
        service: &impl Service,
        needs_token: bool,
    ) -> Result<Caller, RemoteError> {
        let login = &self.users.login;
        let proved = match (self.token(TOKEN)?, login.negotiator()) {
            (Some(token), _) => {
                let grant = service.authenticate(&token.identifier).await?;
                if !bool::from(grant.password.ct_eq(&token.password)) {
                    return Err(unknown("the token's password is wrong"));
                }
                let identifier = token.identifier;
                Proved::Token { user: grant.user, real_user: grant.real_user, identifier }
            }
            (None, _) if needs_token => return Err(unknown(format!("a call needs {TOKEN}"))),
            (None, Some(acceptor)) => {
                let accepted = acceptor.accept(self.ticket()?).await;
                Proved::Kerberos { principal: accepted.map_err(unknown)?.client }
            }
            (None, None) if self.metadata.contains_key(USER) => Proved::Nothing,
            (None, None) => return Err(unknown(format!("a call needs {USER} or {TOKEN}"))),
        };
        let claimed = UserInformationProto {
            effective_user: self.name(USER)?,
            real_user: self.name(REAL_USER)?,
        };
        let caller = identify(proved, claimed, &login.short_names(), self.peer).map_err(unknown)?;
        service.authorize(&caller).await?;
        Ok(caller)
    }

    /// The token under `key`, if there is one.
    pub fn token(&self, key: &'static str) -> Result<Option<TokenProto>, RemoteError> {
        let decoded = self.metadata.get_bin(key).map(|value| {
            let token = value.to_bytes().ok().and_then(|bytes| TokenProto::decode(bytes).ok());
            token.ok_or_else(|| Exception::InvalidToken.with(format!("{key} is not a TokenProto")))
        });
        decoded.transpose()
    }

    fn ticket(&self) -> Result<Vec<u8>, RemoteError> {
        let text = self.metadata.get(KERBEROS).and_then(|value| value.to_str().ok());
        let ticket =
            text.and_then(|text| BASE64_STANDARD.decode(text.strip_prefix("Negotiate ")?).ok());
        ticket.ok_or_else(|| unknown(format!("a call needs {TOKEN}, or {KERBEROS}: Negotiate")))
    }

    fn name(&self, key: &'static str) -> Result<Option<String>, RemoteError> {
        let name = self.metadata.get(key).map(|value| value.to_str().map(str::to_owned));
        name.transpose().map_err(|_| unknown(format!("{key} is not printable ASCII")))
    }
}

/// A caller who has not shown who they are.
fn unknown(fault: impl ToString) -> RemoteError {
    Exception::Sasl.with(fault.to_string())
}
