//! Replays, and calls that are refused.

use crate::support::*;

fn asking(change: impl FnOnce(&mut ResourceRequestProto)) -> AllocateRequestProto {
    let mut ask = ResourceRequestProto {
        resource_name: Some("*".into()),
        capability: Some(resource(1024, 1)),
        num_containers: Some(3),
        ..Default::default()
    };
    change(&mut ask);
    AllocateRequestProto { ask: vec![ask], ..Default::default() }
}

#[tokio::test]
async fn a_replayed_allocate_has_the_same_bytes_with_or_without_io_threads() {
    for threads in ["0", "2"] {
        let rm = Rm::start(&[
            ("ryarn.server.io-threads", threads),
            ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "60000"),
        ])
        .await;
        // Nothing calls a node that has no AM to start.
        rm.register_node(0).await;
        let (am, request) = (rm.am().await, asking(|_| {}).encode_to_vec());
        let first = am.call_raw(m::Allocate::NAME, &request).await.unwrap();
        let reply = AllocateResponseProto::decode(first.clone()).unwrap();
        assert_eq!((reply.allocated_containers.len(), reply.nm_tokens.len()), (3, 1));
        rm.register_node(0).await;
        assert_eq!(am.call_raw(m::Allocate::NAME, &request).await.unwrap(), first);
        rm.server.stop().unwrap();
    }
}

#[tokio::test]
async fn a_scheduling_request_without_a_size_fails_and_says_so() {
    let rm = Rm::start(&[]).await;
    let request = AllocateRequestProto {
        scheduling_requests: vec![Default::default()],
        ..Default::default()
    };
    assert_refused(
        rm.am().await.call::<m::Allocate>(&request).await,
        Exception::Yarn,
        "needs a ResourceSizing",
    );
}

#[tokio::test]
async fn every_method_answers_an_empty_request() {
    let rm = Rm::start(&[]).await;
    let am = rm.am().await;
    for (client, protocol) in [
        (&rm.client, m::APPLICATION_CLIENT),
        (&rm.tracker, m::RESOURCE_TRACKER),
        (&am, m::APPLICATION_MASTER),
    ] {
        for method in protocol.methods {
            let result = client.call_raw(method, []).await;
            assert!(
                matches!(result, Ok(_) | Err(Error::Remote { fatal: false, .. })),
                "{method}: {result:?}"
            );
        }
    }
    rm.server.stop().unwrap();
}

#[tokio::test]
async fn a_submission_with_a_missing_field_or_an_over_long_text_is_refused() {
    let rm = Rm::start(&[]).await;
    let long = || Some("x".repeat(65_537));
    for (context, words) in [
        (ApplicationSubmissionContextProto { application_id: None, ..job() }, "no application id"),
        (
            ApplicationSubmissionContextProto { am_container_spec: None, ..job() },
            "no launch context",
        ),
        (
            ApplicationSubmissionContextProto { application_name: long(), ..job() },
            "the name can have at most",
        ),
        (
            ApplicationSubmissionContextProto { queue: long(), ..job() },
            "the queue name can have at most",
        ),
        (
            ApplicationSubmissionContextProto { node_label_expression: long(), ..job() },
            "the label expression can have at most",
        ),
    ] {
        assert_refused(rm.submit(context).await, Exception::Yarn, words);
    }
    let listing = rm.client.call::<m::GetApplications>(&Default::default()).await.unwrap();
    assert_eq!(listing.applications, []);
}

#[tokio::test]
async fn a_node_with_a_missing_or_impossible_field_is_refused() {
    let rm = Rm::start(&[]).await;
    for (request, words) in [
        (RegisterNodeManagerRequestProto { node_id: None, ..node(0) }, "no node id"),
        (
            RegisterNodeManagerRequestProto {
                node_id: Some(NodeIdProto::new("127.0.0.1", 65_536)),
                ..node(0)
            },
            "with a port",
        ),
        (RegisterNodeManagerRequestProto { resource: None, ..node(0) }, "no resource"),
        (
            RegisterNodeManagerRequestProto { resource: Some(resource(i64::MAX, 1)), ..node(0) },
            "negative or above",
        ),
    ] {
        assert_refused(
            rm.tracker.call::<m::RegisterNodeManager>(&request).await,
            Exception::Yarn,
            words,
        );
    }
}

#[tokio::test]
async fn an_ask_with_a_missing_field_or_an_over_long_name_is_refused() {
    let rm = Rm::start(&[]).await;
    let am = rm.am().await;
    for (request, words) in [
        (asking(|ask| ask.capability = None), "a capability"),
        (asking(|ask| ask.resource_name = None), "a resource name"),
        (asking(|ask| ask.resource_name = Some("x".repeat(1025))), "at most 1024 bytes"),
    ] {
        assert_refused(
            am.call::<m::Allocate>(&request).await,
            Exception::InvalidResourceRequest,
            words,
        );
    }
}
