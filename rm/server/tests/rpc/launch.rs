//! Starting AMs on a mock NodeManager.

use std::sync::Arc;

use bytes::Bytes;
use hadoop_proto::RemoteError;
use hadoop_proto::ipc::server::{self, AuthMethod, Call, ServerOptions, Service, TokenGrant};
use hadoop_proto::token::{Credentials, Signer};
use tokio::sync::{mpsc, oneshot};

use crate::support::*;

type Answer = Result<Vec<u8>, RemoteError>;
/// A `startContainers` request, and where to answer it.
type Start = (Bytes, oneshot::Sender<Answer>);

/// Field 1000, as a newer Hadoop might send it.
const UNKNOWN_FIELD: &[u8] = b"\xc2\x3e\x05newer";

struct NodeManager {
    nm_key: Signer,
    starts: mpsc::UnboundedSender<Start>,
}

impl Service for NodeManager {
    async fn call(&self, call: Call) -> Answer {
        if call.method() == m::StopContainers::NAME {
            return Ok(Vec::new());
        }
        let (answer_to, answer) = oneshot::channel();
        self.starts.send((call.body, answer_to)).unwrap();
        answer.await.unwrap_or(Ok(Vec::new()))
    }

    async fn authenticate(&self, identifier: &[u8]) -> Result<TokenGrant, RemoteError> {
        Ok(TokenGrant {
            password: self.nm_key.sign(identifier).to_vec(),
            user: "owner".into(),
            real_user: None,
        })
    }
}

struct Starts(mpsc::UnboundedReceiver<Start>);

impl Starts {
    async fn next(&mut self) -> Start {
        tokio::time::timeout(PATIENCE, self.0.recv()).await.unwrap().unwrap()
    }
}

/// A server with one node, which it retries every millisecond for `max_wait_ms`.
async fn cluster(max_wait_ms: &str) -> (Rm, Starts) {
    let rm = Rm::start(&[
        ("yarn.client.nodemanager-connect.retry-interval-ms", "1"),
        ("yarn.client.nodemanager-connect.max-wait-ms", max_wait_ms),
        ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "60000"),
        ("yarn.scheduler.maximum-allocation-mb", "16384"),
        ("yarn.scheduler.capacity.maximum-am-resource-percent", "1"),
    ])
    .await;
    let listener = server::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let registered = rm.register_node(listener.local_addr().unwrap().port()).await;
    let (starts, received) = mpsc::unbounded_channel();
    let nm_key = Signer::new(registered.nm_token_master_key.unwrap().bytes());
    let options = ServerOptions::new(&[m::CONTAINER_MANAGEMENT], &[AuthMethod::Token]);
    tokio::spawn(server::serve(listener, options, Arc::new(NodeManager { nm_key, starts })));
    (rm, Starts(received))
}

fn field(number: u32, value: Vec<u8>) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(number, &value, &mut encoded);
    encoded
}

fn not_ready() -> Answer {
    Err(Exception::NmNotYetReady.with("still starting"))
}

async fn diagnostics_of_failure(rm: &Rm) -> String {
    let has_failed = |report: &ApplicationReportProto| {
        report.yarn_application_state() == YarnApplicationStateProto::Failed
    };
    rm.report_when(has_failed).await.diagnostics.unwrap()
}

#[tokio::test]
async fn the_launch_keeps_what_was_submitted_and_adds_a_token_that_works() {
    let (rm, mut starts) = cluster("60000").await;
    let mut submitted = Credentials::default();
    submitted.add_token("hdfs", Signer::new(b"key").amrm_token(&Default::default()));
    submitted.secrets.push(("alias".into(), "secret".into()));
    let spec = ContainerLaunchContextProto {
        tokens: Some(submitted.encode().into()),
        command: vec!["run".into()],
        ..Default::default()
    };
    let context = [
        ApplicationSubmissionContextProto { am_container_spec: None, ..job() }.encode_to_vec(),
        field(5, [&spec.encode_to_vec(), UNKNOWN_FIELD].concat()),
    ];
    rm.client.call_raw(m::SubmitApplication::NAME, field(1, context.concat())).await.unwrap();

    let (body, _unanswered) = starts.next().await;
    assert!(body.windows(UNKNOWN_FIELD.len()).any(|bytes| bytes == UNKNOWN_FIELD));
    let mut request = StartContainersRequestProto::decode(body).unwrap();
    let launched = request.start_container_request.remove(0).container_launch_context.unwrap();
    assert_eq!(launched.command, spec.command);
    let variables: Vec<_> = launched.environment.iter().map(|entry| entry.key()).collect();
    assert_eq!(variables, ["APP_SUBMIT_TIME_ENV", "APPLICATION_WEB_PROXY_BASE"]);
    let mut credentials = Credentials::decode(launched.tokens()).unwrap();
    let (alias, token) = credentials.tokens.pop().unwrap();
    assert_eq!(
        (alias, credentials.tokens, credentials.secrets),
        (Bytes::new(), submitted.tokens, submitted.secrets)
    );
    let am =
        connect(rm.server.addresses().scheduler, m::APPLICATION_MASTER, Auth::Token(token)).await;
    am.call::<m::RegisterApplicationMaster>(&Default::default()).await.unwrap();
}

#[tokio::test]
async fn a_node_that_is_not_ready_is_sent_the_same_launch_again() {
    let (rm, mut starts) = cluster("60000").await;
    rm.submit(job()).await.unwrap();
    let mut bodies = Vec::new();
    for answer in [not_ready(), not_ready(), Ok(Vec::new())] {
        let (body, answer_to) = starts.next().await;
        bodies.push(body);
        answer_to.send(answer).unwrap();
    }
    assert!(bodies.iter().all(|body| *body == bodies[0]));
    let report = rm.report_when(|report| report.launch_time() > 0).await;
    assert_eq!(report.current_application_attempt_id.unwrap().attempt_id(), 1);
}

#[tokio::test]
async fn a_node_that_is_never_ready_fails_the_application() {
    let (rm, mut starts) = cluster("20").await;
    tokio::spawn(async move {
        while let Some((_, answer_to)) = starts.0.recv().await {
            answer_to.send(not_ready()).unwrap();
        }
    });
    rm.submit(job()).await.unwrap();
    assert!(diagnostics_of_failure(&rm).await.contains("still starting"));
}

#[tokio::test]
async fn nodes_that_accept_and_never_answer_hold_back_no_other_launch() {
    // Each of their calls stays open for far longer than this test waits.
    const VANISHED: usize = 60;
    let (rm, mut starts) = cluster("60000").await;
    let (mut listeners, mut connections) = (Vec::new(), Vec::new());
    for _ in 0..VANISHED {
        let listener = server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let port = listener.local_addr().unwrap().port();
        let large =
            RegisterNodeManagerRequestProto { resource: Some(resource(16_384, 8)), ..node(port) };
        rm.tracker.call::<m::RegisterNodeManager>(&large).await.unwrap();
        listeners.push(listener);
    }
    let sized = |number: usize, memory_mb| ApplicationSubmissionContextProto {
        application_id: Some(ApplicationIdProto::new(1, number as i32)),
        resource: Some(resource(memory_mb, 1)),
        ..job()
    };
    for number in 0..VANISHED {
        rm.submit(sized(number + 2, 16_384)).await.unwrap();
    }
    for listener in &listeners {
        connections.push(tokio::time::timeout(PATIENCE, listener.accept()).await.unwrap().unwrap());
    }
    rm.submit(job()).await.unwrap();
    starts.next().await.1.send(Ok(Vec::new())).unwrap();
    rm.report_when(|report| report.launch_time() > 0).await;
}

#[tokio::test]
async fn an_error_and_a_failed_request_each_fail_an_attempt() {
    let (rm, mut starts) = cluster("60000").await;
    rm.submit(job()).await.unwrap();
    let exception =
        Some(SerializedExceptionProto { message: Some("no disk".into()), ..Default::default() });
    let failed_requests = vec![ContainerExceptionMapProto { container_id: None, exception }];
    let failure = StartContainersResponseProto { failed_requests, ..Default::default() };
    for answer in [Err(Exception::Yarn.with("refused")), Ok(failure.encode_to_vec())] {
        starts.next().await.1.send(answer).unwrap();
    }
    let diagnostics = diagnostics_of_failure(&rm).await;
    assert!(
        diagnostics.contains("failed 2 times") && diagnostics.contains("no disk"),
        "{diagnostics}"
    );
}

#[tokio::test]
async fn unreadable_credentials_fail_the_application_and_are_not_shown() {
    let (rm, _starts) = cluster("60000").await;
    let am_container_spec =
        Some(ContainerLaunchContextProto { tokens: Some("hunter2".into()), ..Default::default() });
    rm.submit(ApplicationSubmissionContextProto { am_container_spec, ..job() }).await.unwrap();
    let diagnostics = diagnostics_of_failure(&rm).await;
    assert!(
        diagnostics.contains("the submitted credentials") && !diagnostics.contains("hunter2"),
        "{diagnostics}"
    );
}
