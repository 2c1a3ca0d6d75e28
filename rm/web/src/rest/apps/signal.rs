//! Signalling a container.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use hadoop_proto::Exception;
use hadoop_proto::yarn::{SignalContainerCommandProto, SignalContainerRequestProto};
use ryarn_server::{Rules, wire};

use crate::rest::{Reply, Rest, RestError, ids};

/// `POST /containers/{container}/signal/{command}`. A container that is not there is stock's 500.
pub async fn send(rest: Rest) -> Reply {
    let command = SignalContainerCommandProto::from_str_name(&rest.path("command").to_uppercase());
    let fault = "the command must be OUTPUT_THREAD_DUMP, GRACEFUL_SHUTDOWN or FORCEFUL_SHUTDOWN";
    let command = command.ok_or_else(|| RestError::bad_request(fault))?.into();
    let sending = async {
        let container_id = wire::ids::container_proto(ids::container(rest.path("container"))?);
        let call = wire::signal(SignalContainerRequestProto { container_id, command })?;
        Ok::<_, RestError>(rest.ask(Rules::Applications, call).await?)
    };
    match sending.await {
        Ok(()) => Ok(StatusCode::OK.into_response()),
        Err(error) if matches!(error.status, StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) => {
            let status = StatusCode::INTERNAL_SERVER_ERROR;
            Err(RestError::new(status, Exception::Yarn.class_name(), error.message))
        }
        Err(error) => Err(error),
    }
}
