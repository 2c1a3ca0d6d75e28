//! Hadoop's exceptions as gRPC's status codes.

use hadoop_proto::{Exception, RemoteError};
use ryarn_server::wire::is_access_denied;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};

/// The trailer with the class that a Java caller would throw.
const EXCEPTION: &str = "hadoop-exception";
/// Clients refuse trailers of over 8 KiB, and a byte can take three there.
const LONGEST_MESSAGE: usize = 2000;

pub(crate) fn status(error: RemoteError) -> Status {
    use Exception::*;
    let code = match error.class {
        _ if is_access_denied(&error) => Code::PermissionDenied,
        AccessControl | Authorization => Code::PermissionDenied,
        InvalidToken | Sasl => Code::Unauthenticated,
        ApplicationNotFound | ApplicationAttemptNotFound | ContainerNotFound => Code::NotFound,
        InvalidContainerRelease
        | InvalidLabelResourceRequest
        | InvalidResourceBlacklistRequest
        | InvalidResourceRequest
        | InvalidProtocolBuffer
        | IllegalArgument => Code::InvalidArgument,
        RpcNoSuchMethod | UnsupportedOperation => Code::Unimplemented,
        Standby | Retriable | NmNotYetReady | Io | Eof => Code::Unavailable,
        _ => Code::FailedPrecondition,
    };
    let message = &error.message[..error.message.floor_char_boundary(LONGEST_MESSAGE)];
    let mut status = Status::new(code, message);
    status.metadata_mut().insert(EXCEPTION, MetadataValue::from_static(error.class.class_name()));
    status
}
