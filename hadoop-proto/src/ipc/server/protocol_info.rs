//! `ProtocolMetaInfoPB`, which every port answers by itself.

use prost::Message;

use super::Call;
use super::request::served;
use crate::common::{
    GetProtocolSignatureResponseProto, GetProtocolVersionsResponseProto, ProtocolSignatureProto,
    ProtocolVersionProto, RpcKindProto,
};
use crate::methods::{GetProtocolSignature, GetProtocolVersions};
use crate::{Method, Protocol, RemoteError};

pub(super) fn answer(protocols: &[Protocol], call: &Call) -> Result<Vec<u8>, RemoteError> {
    let rpc_kind = RpcKindProto::RpcProtocolBuffer.as_str_name();
    if call.method() == GetProtocolVersions::NAME {
        let request = call.decode::<GetProtocolVersions>()?;
        let protocol_versions = served(protocols)
            .filter(|p| p.name == request.protocol)
            .map(|p| ProtocolVersionProto {
                rpc_kind: rpc_kind.to_owned(),
                versions: vec![p.version],
            })
            .collect();
        return Ok(GetProtocolVersionsResponseProto { protocol_versions }.encode_to_vec());
    }
    let request = call.decode::<GetProtocolSignature>()?;
    let protocol_signature = served(protocols)
        .filter(|p| p.name == request.protocol && request.rpc_kind == rpc_kind)
        .map(|p| ProtocolSignatureProto { version: p.version, methods: p.fingerprints.to_vec() })
        .collect();
    Ok(GetProtocolSignatureResponseProto { protocol_signature }.encode_to_vec())
}
