//! What a NodeManager is sent to start an AM.

use bytes::Bytes;
use hadoop_proto::Message;
use hadoop_proto::common::TokenProto;
use hadoop_proto::token::{Credentials, Signer};
use hadoop_proto::yarn::{ContainerLaunchContextProto, ContainerTypeProto, StringStringMapProto};
use ryarn_cluster::{AmContainer, AmLaunch};

use super::Wire;
use super::grants::{ContainerTokens, amrm_token, nm_token};

/// A submission context, for its launch context as the client encoded it. Decoding that would drop
/// the fields of newer Hadoop releases.
#[derive(prost::Message)]
struct RawLaunchContext {
    #[prost(bytes = "bytes", tag = "5")]
    am_container_spec: Bytes,
}

/// `StartContainersRequestProto`, with one request.
#[derive(prost::Message)]
struct RawStartContainers {
    #[prost(message, tag = "1")]
    request: Option<RawStartContainer>,
}

#[derive(prost::Message)]
struct RawStartContainer {
    #[prost(bytes = "vec", tag = "1")]
    launch_context: Vec<u8>,
    #[prost(message, tag = "2")]
    container_token: Option<TokenProto>,
}

impl Wire {
    /// The encoded `startContainers` request.
    pub fn start_request(&self, launch: &AmLaunch) -> Result<Vec<u8>, String> {
        let am = &launch.am;
        let submitted =
            RawLaunchContext::decode(launch.context.clone()).map_err(|error| error.to_string())?;
        // Fields at the end of a message replace single ones and add to lists.
        let additions = additions(launch, submitted.am_container_spec.clone())?.encode_to_vec();
        let tokens = ContainerTokens::new(
            self,
            &am.submission,
            launch.container_key,
            launch.token_expiry_ms,
        );
        let request = RawStartContainer {
            launch_context: [&submitted.am_container_spec[..], &additions].concat(),
            container_token: Some(
                tokens.token(&am.container, ContainerTypeProto::ApplicationMaster),
            ),
        };
        Ok(RawStartContainers { request: Some(request) }.encode_to_vec())
    }

    /// The token with which we call an AM's node.
    pub fn launcher_token(&self, am: &AmContainer) -> TokenProto {
        let (signer, attempt) = (Signer::new(&am.nm_key.bytes), am.container.id.attempt());
        nm_token(&signer, am.nm_key.id, attempt, &am.submission.user, &am.container.node)
    }
}

/// The AMRM token, and the variables that AMs expect.
fn additions(launch: &AmLaunch, submitted: Bytes) -> Result<ContainerLaunchContextProto, String> {
    let submitted =
        ContainerLaunchContextProto::decode(submitted).map_err(|error| error.to_string())?;
    let mut credentials = match submitted.tokens() {
        [] => Credentials::default(),
        tokens => Credentials::decode(tokens)
            .map_err(|error| format!("the submitted credentials: {error}"))?,
    };
    // A rolled token takes this one's place in the AM by the same empty alias.
    credentials.add_token("", amrm_token(launch.am.container.id.attempt(), launch.am_rm_key));
    let variable =
        |key: &str, value| StringStringMapProto { key: Some(key.into()), value: Some(value) };
    Ok(ContainerLaunchContextProto {
        tokens: Some(credentials.encode().into()),
        environment: vec![
            variable("APP_SUBMIT_TIME_ENV", launch.submit_ms.to_string()),
            variable("APPLICATION_WEB_PROXY_BASE", format!("/proxy/{}", launch.am.submission.id)),
        ],
        ..Default::default()
    })
}
