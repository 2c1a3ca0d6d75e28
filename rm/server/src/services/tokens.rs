//! The client's calls about delegation tokens.

use hadoop_proto::common::{GetDelegationTokenResponseProto, RenewDelegationTokenResponseProto};
use hadoop_proto::ipc::server::Call;
use hadoop_proto::{Message, methods as m};

use super::{ClientService, Response};

impl ClientService {
    pub(super) async fn get_token(&self, call: &Call) -> Response {
        let renewer = call.decode::<m::GetDelegationToken>()?.renewer;
        let issued = self.tokens.get(&call.caller, &renewer).await?;
        Ok(GetDelegationTokenResponseProto { token: Some(issued.token) }.encode_to_vec())
    }

    pub(super) async fn renew_token(&self, call: &Call) -> Response {
        let token = call.decode::<m::RenewDelegationToken>()?.token;
        let new_expiry_time = self.tokens.renew(&call.caller, &token).await?;
        Ok(RenewDelegationTokenResponseProto { new_expiry_time }.encode_to_vec())
    }

    pub(super) async fn cancel_token(&self, call: &Call) -> Response {
        let token = call.decode::<m::CancelDelegationToken>()?.token;
        self.tokens.cancel(&call.caller, &token).await?;
        Ok(Vec::new())
    }
}
