//! What a client is told about things that do not exist and submissions that cannot run.

use hadoop_proto::yarn::*;
use hadoop_proto::{methods, resource};
use ryarn_peers::pretend::{User, ask, first_attempt};
use ryarn_rig::{Setup, wait_until};

use crate::compare::{Transcript, compare};

type Submission = ApplicationSubmissionContextProto;

/// `twin` is the name of two queues.
const QUEUES: [(&str, &str); 13] = [
    ("queues", "default,left,right"),
    ("default.capacity", "50"),
    ("left.capacity", "25"),
    ("left.queues", "twin,single"),
    ("left.twin.capacity", "50"),
    ("left.single.capacity", "50"),
    ("left.single.maximum-applications", "1"),
    ("left.single.user-limit-factor", "10"),
    ("right.capacity", "25"),
    ("right.queues", "twin,stopped"),
    ("right.twin.capacity", "50"),
    ("right.stopped.capacity", "50"),
    ("right.stopped.state", "STOPPED"),
];

/// There are no nodes, so no AM is ever launched.
#[test]
fn clients_get_the_same_exceptions() {
    compare("client-errors", configure, |addresses, transcript| {
        let user = User::connect(addresses);
        unknown_ids(&user, transcript);
        am_sizes(&user, transcript);
        tags(&user, transcript);
        submissions_to_queues(&user, transcript);
        defaults_and_repeats(&user, transcript);
        queries(&user, transcript);
    });
}

fn configure(setup: &mut Setup) {
    for (key, value) in QUEUES {
        setup.conf.capacity.set(&format!("yarn.scheduler.capacity.root.{key}"), value);
    }
}

fn unknown_ids(user: &User, transcript: &mut Transcript) {
    let rpc = &user.rpc;
    let unknown = user.new_application().application_id.unwrap();
    let application_id = Some(unknown);
    let report = rpc.call::<methods::GetApplicationReport>(&GetApplicationReportRequestProto {
        application_id,
    });
    transcript.outcome("report, unknown application", report);
    let attempts =
        rpc.call::<methods::GetApplicationAttempts>(&GetApplicationAttemptsRequestProto {
            application_id,
        });
    transcript.outcome("attempts, unknown application", attempts);
    let kill = rpc.call::<methods::ForceKillApplication>(&KillApplicationRequestProto {
        application_id,
        diagnostics: None,
    });
    transcript.outcome("kill, unknown application", kill);

    let known = user.submit(&user.new_application()).unwrap();
    user.token(known);
    let attempts = [
        ("unknown application", first_attempt(unknown)),
        ("unknown attempt", ApplicationAttemptIdProto::new(known, 9)),
        ("known attempt", first_attempt(known)),
    ];
    for (case, attempt) in attempts {
        let application_attempt_id = Some(attempt);
        let report = rpc.call::<methods::GetApplicationAttemptReport>(
            &GetApplicationAttemptReportRequestProto { application_attempt_id },
        );
        transcript.outcome(&format!("attempt report, {case}"), report);
        let containers = rpc
            .call::<methods::GetContainers>(&GetContainersRequestProto { application_attempt_id });
        transcript.outcome(&format!("containers, {case}"), containers);
        let container_id = Some(ContainerIdProto::new(attempt, 77));
        let report = rpc
            .call::<methods::GetContainerReport>(&GetContainerReportRequestProto { container_id });
        transcript.outcome(&format!("unknown container, {case}"), report);
    }
}

fn am_sizes(user: &User, transcript: &mut Transcript) {
    let on_host =
        ResourceRequestProto { resource_name: Some("127.1.0.1".to_owned()), ..ask(1024, 1) };
    let cases = [
        ("a size", Some(resource(1024, 1)), vec![]),
        ("no size", None, vec![]),
        ("negative memory", Some(resource(-1, 1)), vec![]),
        ("too much memory", Some(resource(8193, 1)), vec![]),
        ("too many vcores", Some(resource(1024, 5)), vec![]),
        ("a request that overrides a bad size", Some(resource(8193, 1)), vec![ask(1024, 1)]),
        ("too large a request", None, vec![ask(8193, 1)]),
        ("two * requests", None, vec![ask(1024, 1), ask(2048, 1)]),
        ("no * request", None, vec![on_host]),
    ];
    for (case, resource, am_container_resource_request) in cases {
        let submission = Submission {
            unmanaged_am: None,
            resource,
            am_container_resource_request,
            ..user.new_application()
        };
        submit(user, transcript, &format!("AM with {case}"), &submission);
    }
}

fn tags(user: &User, transcript: &mut Transcript) {
    let numbered = |count| (0..count).map(|number| format!("tag{number}")).collect();
    let cases: [(&str, Vec<String>); 5] = [
        ("10 tags", numbered(10)),
        ("11 tags", numbered(11)),
        ("a tag of 100 characters", vec!["x".repeat(100)]),
        ("a tag of 101 characters", vec!["x".repeat(101)]),
        ("a tag that is not ASCII", vec!["größe".to_owned()]),
    ];
    for (case, application_tags) in cases {
        submit(user, transcript, case, &Submission { application_tags, ..user.new_application() });
    }
}

/// `single` comes twice, to meet its limit of one application.
fn submissions_to_queues(user: &User, transcript: &mut Transcript) {
    for queue in ["nowhere", "left", "twin", "root.left.twin", "stopped", "", "single", "single"] {
        let submission = Submission { queue: Some(queue.to_owned()), ..user.new_application() };
        submit(user, transcript, &format!("to queue {queue:?}"), &submission);
    }
}

fn defaults_and_repeats(user: &User, transcript: &mut Transcript) {
    let mut submission = Submission {
        queue: None,
        application_type: Some("t".repeat(30)),
        ..user.new_application()
    };
    submit(user, transcript, "with no queue or name", &submission);
    submission.application_name = Some("second".to_owned());
    submit(user, transcript, "the same id again", &submission);
    let report = user.observer.application(&submission.application_id.unwrap().to_string());
    transcript.note(
        "its name, type and queue",
        format!("{:?}", [report.name(), report.application_type(), report.queue()]),
    );
}

fn queries(user: &User, transcript: &mut Transcript) {
    for queue in ["nowhere", "twin", "root.right.twin", "single"] {
        let request =
            GetQueueInfoRequestProto { queue_name: Some(queue.to_owned()), ..Default::default() };
        let reply = user.rpc.call::<methods::GetQueueInfo>(&request);
        transcript.result(
            &format!("queue {queue}"),
            reply.map(|reply| reply.queue_info.map(|info| info.queue_path)),
        );
    }
    transcript.outcome(
        "resource profiles",
        user.rpc.call::<methods::GetResourceProfiles>(&Default::default()),
    );
}

/// Notes the exception, or else the state in which the application comes to rest.
fn submit(user: &User, transcript: &mut Transcript, case: &str, submission: &Submission) {
    use YarnApplicationStateProto::{New, NewSaving, Submitted};
    let settle = |id: ApplicationIdProto| {
        let state = || user.observer.application(&id.to_string()).yarn_application_state();
        wait_until("the submission to settle", state, |state| {
            !matches!(state, New | NewSaving | Submitted)
        })
    };
    transcript.result(&format!("submit {case}"), user.submit(submission).map(settle));
}
