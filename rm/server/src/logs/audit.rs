//! YARN's audit lines: `KEY=value` fields apart by tabs.

use std::fmt::Display;
use std::net::IpAddr;

use hadoop_proto::Message;
use hadoop_proto::common::RpcCallerContextProto;
use ryarn_cluster::{Action, ApplicationState, Audited, CallError, Submission, Summary};
use tracing::{info, warn};

use super::{AUDIT, CONTAINER_AUDIT, logged, push_escaped};

/// What log collectors know these lines by.
const LOGGER: &str = "resourcemanager.RMAuditLogger: ";

struct Line {
    text: String,
    is_failure: bool,
}

/// An administrator's call, by its name, and why it failed if it did.
pub fn administration(user: &str, address: Option<IpAddr>, operation: &str, failure: Option<&str>) {
    if logged().calls {
        let target = if operation.starts_with("transitionTo") { "RM" } else { "AdminService" };
        Line::new(user, address, operation, target, failure.map(|cause| (cause, ""))).write();
    }
}

/// A call on an application, or a container's grant or end.
pub fn application(audited: &Audited) {
    let (operation, target) = names(&audited.action);
    let cause = audited.failure.as_ref().map(ToString::to_string);
    let failure = cause.as_deref().map(|cause| match audited.failure {
        Some(CallError::AccessDenied(_)) => ("Unauthorized user", cause),
        _ => (cause, "UNKNOWN"),
    });
    let mut line = Line::new(&audited.user, audited.address, operation, target, failure);
    line.add("APPID", audited.application);
    match &audited.action {
        Action::Submit(submission) => {
            line.add_caller_context(submission).add("QUEUENAME", &submission.queue);
            line.add_any("NODELABEL", submission.label.as_ref());
        }
        Action::FailAttempt(id) | Action::RegisterMaster(id) | Action::FinishMaster(id) => {
            line.add("APPATTEMPTID", id);
        }
        Action::Signal(id) => _ = line.add("CONTAINERID", id),
        Action::Container { id, size, queue, label, .. } => {
            line.add("CONTAINERID", id).add_any("RESOURCE", size.as_ref()).add("QUEUENAME", queue);
            line.add_any("NODELABEL", Some(label).filter(|label| !label.is_empty()));
            return info!(target: CONTAINER_AUDIT, "{}", line.text);
        }
        Action::Kill | Action::Move | Action::SetPriority | Action::SetDeadline => {}
    }
    line.write();
}

pub fn application_end(summary: &Summary) {
    if !logged().calls {
        return;
    }
    let (operation, failure) = match summary.state {
        ApplicationState::Finished => ("Application Finished - Succeeded", None),
        ApplicationState::Killed => ("Application Finished - Killed", None),
        _ => (
            "Application Finished - Failed",
            Some(("App failed with state: FAILED", &*summary.diagnostics)),
        ),
    };
    let mut line = Line::new(&summary.submission.user, None, operation, "RMAppManager", failure);
    line.add("APPID", summary.submission.id).write();
}

/// YARN's names for an operation, and for the part of it that carries that out.
fn names(action: &Action) -> (&'static str, &'static str) {
    const CLIENT: &str = "ClientRMService";
    const MASTER: &str = "ApplicationMasterService";
    match action {
        Action::Submit(_) => ("Submit Application Request", CLIENT),
        Action::Kill => ("Kill Application Request", CLIENT),
        Action::Move => ("Move Application Request", CLIENT),
        Action::SetPriority => ("Update Application Priority", CLIENT),
        Action::SetDeadline => ("Update Application Timeouts", CLIENT),
        Action::FailAttempt(_) => ("Fail Attempt Request", CLIENT),
        Action::Signal(_) => ("Signal Container Request", CLIENT),
        Action::RegisterMaster(_) => ("Register App Master", MASTER),
        Action::FinishMaster(_) => ("Unregister App Master", MASTER),
        Action::Container { is_grant: true, .. } => ("AM Allocated Container", "SchedulerApp"),
        Action::Container { .. } => ("AM Released Container", "SchedulerApp"),
    }
}

impl Line {
    /// A failure has a description and a word on permissions.
    fn new(
        user: &str,
        address: Option<IpAddr>,
        operation: &str,
        target: &str,
        failure: Option<(&str, &str)>,
    ) -> Self {
        let mut line = Self { text: format!("{LOGGER}USER="), is_failure: failure.is_some() };
        push_escaped(&mut line.text, user, "");
        line.add_any("IP", address).add("OPERATION", operation).add("TARGET", target);
        match failure {
            None => line.add("RESULT", "SUCCESS"),
            Some((description, permissions)) => {
                line.add("RESULT", "FAILURE").add("DESCRIPTION", description);
                line.add("PERMISSIONS", permissions)
            }
        };
        line
    }

    fn add(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.text.extend(["\t", key, "="]);
        push_escaped(&mut self.text, &value.to_string(), "");
        self
    }

    fn add_any(&mut self, key: &str, value: Option<impl Display>) -> &mut Self {
        match value {
            Some(value) => self.add(key, value),
            None => self,
        }
    }

    fn add_caller_context(&mut self, submission: &Submission) -> &mut Self {
        let encoded = submission.caller_context.clone();
        let Some(caller) = encoded.and_then(|it| RpcCallerContextProto::decode(it).ok()) else {
            return self;
        };
        let signature = caller.signature.as_deref().map(String::from_utf8_lossy);
        self.add("CALLERCONTEXT", &caller.context).add_any("CALLERSIGNATURE", signature)
    }

    fn write(&self) {
        match self.is_failure {
            true => warn!(target: AUDIT, "{}", self.text),
            false => info!(target: AUDIT, "{}", self.text),
        }
    }
}
