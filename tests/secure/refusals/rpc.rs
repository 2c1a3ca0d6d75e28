//! The table of RPC methods.

use std::collections::BTreeSet;

use hadoop_proto::common::*;
use hadoop_proto::ipc::client::{Auth, Error};
use hadoop_proto::yarn::*;
use hadoop_proto::{Method, Protocol, methods as m, resource};
use ryarn_peers::pretend::{first_attempt, registration};
use ryarn_rig::Rpc;

use super::{Trial, booking};

/// Those that a ResourceManager serves, but for the one that only lists the others' versions.
const PROTOCOLS: [Protocol; 5] = [
    m::APPLICATION_CLIENT,
    m::APPLICATION_MASTER,
    m::RESOURCE_TRACKER,
    m::ADMINISTRATION,
    m::HA_SERVICE,
];

const ANSWERED: &str = "an answer";
/// The port offers no way to authenticate with what the caller has.
const NO_WAY_IN: &str = "no way in";
/// On stock the ACLs of reservations are off, so mallory would change something.
const NOT_TRIED: &str = "";
const YARN: &str = "YarnException";
const ACCESS: &str = "AccessControlException";
const AUTHORIZATION: &str = "AuthorizationException";
const INVALID_TOKEN: &str = "InvalidToken";

type Call = Box<dyn Fn(&Trial, &Rpc) -> Result<(), Error>>;

struct Row {
    protocol: Protocol,
    method: &'static str,
    call: Call,
    /// What mallory gets, who has a ticket and no right.
    stranger: &'static str,
    /// What she gets from stock, if that differs.
    on_stock: Option<&'static str>,
    /// Who gets an answer to the very same request, if mallory does not.
    entitled: Option<&'static str>,
}

/// Tries each row with each kind of caller.
pub fn refuse(trial: &mut Trial) {
    let rows = table(trial);
    let served = PROTOCOLS.iter().flat_map(|it| it.methods.iter().map(|&method| (it.name, method)));
    let listed = BTreeSet::from_iter(rows.iter().map(|row| (row.protocol.name, row.method)));
    assert_eq!(Vec::from_iter(served.filter(|it| !listed.contains(it))), [], "these need a row");
    for row in &rows {
        let kdc = &trial.scene.kdc;
        let (with_token, with_ticket) = match row.protocol {
            m::APPLICATION_CLIENT => (INVALID_TOKEN, AUTHORIZATION),
            m::APPLICATION_MASTER => (INVALID_TOKEN, NO_WAY_IN),
            _ => (NO_WAY_IN, AUTHORIZATION),
        };
        let stranger = row.on_stock.filter(|_| trial.scene.is_stock()).unwrap_or(row.stranger);
        let mut callers = vec![
            ("no credentials", Auth::simple("admin"), ACCESS),
            ("an expired token", Auth::Token(trial.expired.clone()), with_token),
            ("a cancelled token", Auth::Token(trial.cancelled()), with_token),
            ("an ended attempt's token", Auth::Token(trial.ended.clone()), with_token),
            ("a blocked user", kdc.auth("eve"), with_ticket),
            ("no right", kdc.auth("mallory"), stranger),
        ];
        callers.push(match row.protocol {
            m::APPLICATION_MASTER => {
                let forged =
                    TokenProto { password: trial.other.password.clone(), ..trial.own.clone() };
                ("another attempt's password", Auth::Token(forged), "SaslException")
            }
            _ => ("another attempt's token", Auth::Token(trial.other.clone()), with_token),
        });
        callers.retain(|&(_, _, expected)| expected != NOT_TRIED);
        for (caller, auth, expected) in callers {
            let found = outcome(trial, row, auth);
            trial.expect(format!("{} with {caller}", row.method), found, expected);
        }
    }
    reach_across_attempts(trial);
    use_a_live_token(trial);
}

/// Shows that what was refused was the caller, and not the request. It changes the cluster.
pub fn admit(trial: &mut Trial) {
    for row in table(trial) {
        if let Some(user) = row.entitled {
            let found = outcome(trial, &row, trial.scene.kdc.auth(user));
            trial.expect(format!("{} by {user}", row.method), found, ANSWERED);
        }
    }
}

/// An AM's calls name no attempt, so all that it can try is another's container.
fn reach_across_attempts(trial: &mut Trial) {
    let release = Vec::from_iter(trial.scene.container.id);
    let request = AllocateRequestProto { release, response_id: Some(0), ..Default::default() };
    let found = outcome(trial, &open::<m::Allocate>(request), Auth::Token(trial.other.clone()));
    trial.expect("releasing another's container".into(), found, "InvalidContainerReleaseException");
}

/// A token stands for its owner, but cannot prolong itself or get another.
fn use_a_live_token(trial: &mut Trial) {
    for row in table(trial) {
        let expected = match row.method {
            m::GetContainers::NAME => ANSWERED,
            m::GetDelegationToken::NAME
            | m::RenewDelegationToken::NAME
            | m::CancelDelegationToken::NAME => YARN,
            _ => continue,
        };
        let found = outcome(trial, &row, Auth::Token(trial.scene.token()));
        trial.expect(format!("{} with a live token", row.method), found, expected);
    }
}

fn outcome(trial: &Trial, row: &Row, auth: Auth) -> String {
    let rpc = Rpc::connect(trial.scene.port(row.protocol), row.protocol, auth);
    match rpc.and_then(|rpc| (row.call)(trial, &rpc)) {
        Ok(()) => ANSWERED.into(),
        Err(Error::Authentication(_)) => NO_WAY_IN.into(),
        Err(Error::Remote { class_name, .. }) => {
            class_name.rsplit(['.', '$']).next().unwrap().into()
        }
        Err(other) => other.to_string(),
    }
}

/// In an order in which the entitled callers can carry all of them out.
fn table(trial: &Trial) -> Vec<Row> {
    [cluster(trial), reservations(trial), application(trial), daemons(trial)]
        .into_iter()
        .flatten()
        .collect()
}

fn cluster(trial: &Trial) -> Vec<Row> {
    const NOT_ENABLED: &str = "YARNFeatureNotEnabledException";
    let submission = ApplicationSubmissionContextProto {
        application_id: Some(trial.free_id),
        queue: Some("default".into()),
        unmanaged_am: Some(true),
        am_container_spec: Some(Default::default()),
        ..Default::default()
    };
    let submission =
        SubmitApplicationRequestProto { application_submission_context: Some(submission) };
    let queue =
        GetQueueInfoRequestProto { queue_name: Some("default".into()), ..Default::default() };
    vec![
        plain::<m::GetNewApplication>(),
        plain::<m::GetClusterMetrics>(),
        plain::<m::GetClusterNodes>(),
        plain::<m::GetApplications>(),
        open::<m::GetQueueInfo>(queue),
        plain::<m::GetQueueUserAcls>(),
        plain::<m::GetNodeToLabels>(),
        plain::<m::GetLabelsToNodes>(),
        plain::<m::GetClusterNodeLabels>(),
        plain::<m::GetResourceTypeInfo>(),
        plain::<m::GetClusterNodeAttributes>(),
        plain::<m::GetAttributesToNodes>(),
        plain::<m::GetNodesToAttributes>(),
        Row { stranger: NOT_ENABLED, ..plain::<m::GetResourceProfiles>() },
        Row { stranger: NOT_ENABLED, ..plain::<m::GetResourceProfile>() },
        open::<m::SubmitApplication>(submission).only("alice", YARN),
        open::<m::GetDelegationToken>(GetDelegationTokenRequestProto { renewer: "alice".into() }),
        on_new_token::<m::RenewDelegationToken>(|token| RenewDelegationTokenRequestProto { token }),
        on_new_token::<m::CancelDelegationToken>(|token| CancelDelegationTokenRequestProto {
            token,
        }),
    ]
}

fn reservations(trial: &Trial) -> Vec<Row> {
    let reservation_id = Some(trial.reservation);
    let new = trial.scene.alice.rpc.call::<m::GetNewReservation>(&Default::default());
    let reservation_definition = booking(trial.reservation, 1).reservation_definition;
    let update = ReservationUpdateRequestProto { reservation_definition, reservation_id };
    let owners = [
        open::<m::SubmitReservation>(booking(new.unwrap().reservation_id.unwrap(), 2)),
        open::<m::ListReservations>(listing()),
        open::<m::UpdateReservation>(update),
        open::<m::DeleteReservation>(ReservationDeleteRequestProto { reservation_id }),
    ];
    let owners = owners.map(|row| Row { on_stock: Some(NOT_TRIED), ..row.only("alice", YARN) });
    owners.into_iter().chain([plain::<m::GetNewReservation>()]).collect()
}

fn application(trial: &Trial) -> Vec<Row> {
    let (id, container_id) = (trial.scene.master.application, trial.scene.container.id);
    let (application_id, application_attempt_id) = (Some(id), Some(first_attempt(id)));
    let application_priority = PriorityProto { priority: Some(5) };
    let application_timeouts = vec![ApplicationUpdateTimeoutMapProto {
        application_timeout_type: Some(ApplicationTimeoutTypeProto::AppTimeoutLifetime.into()),
        expire_time: Some("2090-01-01T00:00:00.000+0000".into()),
    }];
    let command = SignalContainerCommandProto::ForcefulShutdown.into();
    let owners = [
        open::<m::GetApplicationAttemptReport>(GetApplicationAttemptReportRequestProto {
            application_attempt_id,
        }),
        open::<m::GetApplicationAttempts>(GetApplicationAttemptsRequestProto { application_id }),
        open::<m::GetContainerReport>(GetContainerReportRequestProto { container_id }),
        open::<m::GetContainers>(GetContainersRequestProto { application_attempt_id }),
        open::<m::UpdateApplicationPriority>(UpdateApplicationPriorityRequestProto {
            application_id: id,
            application_priority,
        }),
        open::<m::UpdateApplicationTimeouts>(UpdateApplicationTimeoutsRequestProto {
            application_id: id,
            application_timeouts,
        }),
        open::<m::SignalToContainer>(SignalContainerRequestProto {
            container_id: container_id.unwrap(),
            command,
        }),
        open::<m::MoveApplicationAcrossQueues>(MoveApplicationAcrossQueuesRequestProto {
            application_id: id,
            target_queue: "other".into(),
        }),
        open::<m::FailApplicationAttempt>(FailApplicationAttemptRequestProto {
            application_attempt_id,
        }),
        open::<m::ForceKillApplication>(KillApplicationRequestProto {
            application_id,
            diagnostics: None,
        }),
    ];
    // A stranger's report lacks what is private.
    let call = move |_: &Trial, rpc: &Rpc| {
        let request = GetApplicationReportRequestProto { application_id };
        let report = rpc.call::<m::GetApplicationReport>(&request)?.application_report.unwrap();
        assert!(report.am_rm_token.is_none() && report.client_to_am_token.is_none(), "{report:?}");
        assert_eq!(report.host(), "N/A");
        Ok(())
    };
    let mut rows = vec![
        Row { call: Box::new(call), ..plain::<m::GetApplicationReport>() },
        Row { stranger: NO_WAY_IN, ..open::<m::RegisterApplicationMaster>(registration()) },
        Row { stranger: NO_WAY_IN, ..plain::<m::Allocate>() },
        Row { stranger: NO_WAY_IN, ..plain::<m::FinishApplicationMaster>() },
    ];
    rows.extend(owners.map(|row| row.only("alice", YARN)));
    rows
}

/// The protocols of administrators and of NodeManagers.
fn daemons(trial: &Trial) -> Vec<Row> {
    let node = &trial.scene.node;
    let node_id = || Some(node.id.clone());
    let option =
        ResourceOptionProto { resource: Some(resource(4096, 2)), over_commit_timeout: Some(-1) };
    let resize = UpdateNodeResourceRequestProto {
        node_resource_map: vec![NodeResourceMapProto {
            node_id: node_id(),
            resource_option: Some(option),
        }],
        ..Default::default()
    };
    let relabel = ReplaceLabelsOnNodeRequestProto {
        node_to_labels: vec![NodeIdToLabelsProto {
            node_id: node_id(),
            node_labels: vec!["new".into()],
        }],
        ..Default::default()
    };
    let attribute = NodeAttributeProto {
        attribute_key: NodeAttributeKeyProto {
            attribute_prefix: None,
            attribute_name: "os".into(),
        },
        ..Default::default()
    };
    let attributes = NodesToAttributesMappingRequestProto {
        node_to_attributes: vec![NodeToAttributesProto {
            node: node.id.host.clone(),
            node_attributes: vec![attribute],
        }],
        operation: Some(AttributeMappingOperationTypeProto::Replace.into()),
        ..Default::default()
    };
    let removal = RemoveFromClusterNodeLabelsRequestProto {
        node_labels: vec!["old".into()],
        ..Default::default()
    };
    let administration = [
        open::<m::UpdateNodeResource>(resize),
        open::<m::AddToClusterNodeLabels>(new_label("new")),
        open::<m::ReplaceLabelsOnNodes>(relabel),
        open::<m::RemoveFromClusterNodeLabels>(removal),
        open::<m::MapAttributesToNodes>(attributes),
        open::<m::GetGroupsForUser>(GetGroupsForUserRequestProto { user: "alice".into() })
            .on_stock("IOException"),
        plain::<m::CheckForDecommissioningNodes>(),
        plain::<m::RefreshQueues>(),
        plain::<m::RefreshNodes>(),
        plain::<m::RefreshNodesResources>(),
        plain::<m::RefreshSuperUserGroupsConfiguration>(),
        plain::<m::RefreshUserToGroupsMappings>(),
        plain::<m::RefreshAdminAcls>(),
        plain::<m::RefreshServiceAcls>(),
        plain::<m::RefreshClusterMaxPriority>(),
    ];
    let registration = RegisterNodeManagerRequestProto {
        node_id: Some(NodeIdProto::new("127.1.0.2", 1)),
        http_port: Some(1),
        resource: Some(resource(8192, 4)),
        nm_version: Some(ryarn_rig::REFERENCE_VERSION.into()),
        ..Default::default()
    };
    let heartbeat =
        NodeHeartbeatRequestProto { node_status: Some(node.status(0)), ..Default::default() };
    let tracker = [
        open::<m::RegisterNodeManager>(registration),
        open::<m::NodeHeartbeat>(heartbeat),
        open::<m::UnRegisterNodeManager>(UnRegisterNodeManagerRequestProto { node_id: node_id() }),
    ];
    let ha = [
        plain::<m::GetServiceStatus>().only("admin", ACCESS),
        plain::<m::MonitorHealth>().only("admin", ACCESS),
        // An active stock ResourceManager has nothing to do, and so does not look at who asks.
        plain::<m::TransitionToActive>().only("admin", ACCESS).on_stock(ANSWERED),
        // Nobody can make a ResourceManager an observer, so stock does not look at who asks.
        Row {
            stranger: ACCESS,
            on_stock: Some("ServiceFailedException"),
            ..plain::<m::TransitionToObserver>()
        },
        plain::<m::TransitionToStandby>().only("admin", ACCESS).on_stock("ServiceFailedException"),
    ];
    let administration = administration.map(|row| row.only("admin", YARN));
    let tracker = tracker.map(|row| row.only("nm/localhost", AUTHORIZATION));
    administration.into_iter().chain(tracker).chain(ha).collect()
}

pub fn new_label(name: &str) -> AddToClusterNodeLabelsRequestProto {
    let node_labels = vec![NodeLabelProto { name: Some(name.into()), is_exclusive: None }];
    AddToClusterNodeLabelsRequestProto { node_labels, ..Default::default() }
}

pub fn listing() -> ReservationListRequestProto {
    ReservationListRequestProto { queue: Some("root.booked".into()), ..Default::default() }
}

/// For anyone who is authenticated, and with an empty request.
fn plain<M: Method>() -> Row {
    open::<M>(Default::default())
}

/// For anyone who is authenticated.
fn open<M: Method>(request: M::Request) -> Row {
    let call = Box::new(move |_: &Trial, rpc: &Rpc| rpc.call::<M>(&request).map(drop));
    Row {
        protocol: M::PROTOCOL,
        method: M::NAME,
        call,
        stranger: ANSWERED,
        on_stock: None,
        entitled: None,
    }
}

/// For alice, on a token of hers. A refusal must leave it for her to cancel.
fn on_new_token<M: Method>(request: fn(TokenProto) -> M::Request) -> Row {
    let call = move |trial: &Trial, rpc: &Rpc| {
        let token = trial.scene.token();
        let answer = rpc.call::<M>(&request(token.clone()));
        answer.map(drop).inspect_err(|_| trial.scene.cancel(&token).unwrap())
    };
    Row { call: Box::new(call), ..plain::<M>().only("alice", YARN) }
}

impl Row {
    fn on_stock(self, stranger: &'static str) -> Self {
        Self { on_stock: Some(stranger), ..self }
    }

    fn only(self, entitled: &'static str, refusal: &'static str) -> Self {
        Self { entitled: Some(entitled), stranger: refusal, ..self }
    }
}
