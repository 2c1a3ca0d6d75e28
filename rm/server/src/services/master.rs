//! ApplicationMasterProtocol: what AMs call.

use std::sync::Arc;

use hadoop_proto::ipc::server::{self, Call, Service, TokenGrant};
use hadoop_proto::methods::{Allocate, FinishApplicationMaster, RegisterApplicationMaster};
use hadoop_proto::token::Signer;
use hadoop_proto::yarn::{AmrmTokenIdentifierProto, FinishApplicationMasterResponseProto};
use hadoop_proto::{Exception, Message, Method, RemoteError};
use ryarn_cluster::{Caller, FindAmKey};

use super::{Response, unsupported};
use crate::core_loop::Core;
use crate::users::{Gate, Users};
use crate::wire::{Wire, ids};

pub struct MasterService {
    pub core: Core,
    pub wire: Wire,
    pub users: Arc<Users>,
}

impl Service for MasterService {
    async fn call(&self, call: Call) -> Response {
        let FindAmKey { attempt, key_id } =
            claim(call.caller.token_identifier.as_deref().unwrap_or_default())?;
        let caller = Caller::Master { attempt, key_id };
        match call.method() {
            Allocate::NAME => {
                let request = call.decode::<Allocate>()?;
                let allocation = self.core.call(caller, self.wire.allocate(request)?).await?;
                Ok(self.wire.allocate_response(&allocation))
            }
            RegisterApplicationMaster::NAME => {
                let request =
                    self.wire.register_master(call.decode::<RegisterApplicationMaster>()?)?;
                let registered = self.core.call(caller, request).await?;
                Ok(self.wire.register_master_response(&registered).encode_to_vec())
            }
            FinishApplicationMaster::NAME => {
                let request = self.wire.finish_master(call.decode::<FinishApplicationMaster>()?)?;
                self.core.call(caller, request).await?;
                Ok(FinishApplicationMasterResponseProto { is_unregistered: Some(true) }
                    .encode_to_vec())
            }
            _ => Err(unsupported(&call)),
        }
    }

    async fn authorize(&self, caller: &server::Caller) -> Result<(), RemoteError> {
        self.users.authorize(caller).await?;
        self.users.check_service(caller, Gate::Master).await
    }

    async fn authenticate(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        let claim = claim(identifier)?;
        let user = claim.attempt.to_string();
        let key = self.core.call(Caller::ResourceManager, claim).await?;
        Ok(TokenGrant {
            password: Signer::new(&key.bytes).sign(identifier).to_vec(),
            user,
            real_user: None,
        })
    }
}

/// The attempt and the key that a token names.
pub(super) fn claim(identifier: &[u8]) -> Result<FindAmKey, RemoteError> {
    let claim = AmrmTokenIdentifierProto::decode(identifier).ok().and_then(|token| {
        Some(FindAmKey {
            attempt: ids::attempt(token.app_attempt_id).ok()?,
            key_id: token.key_id(),
        })
    });
    claim.ok_or_else(|| Exception::InvalidToken.with("this is not an AMRM token"))
}
