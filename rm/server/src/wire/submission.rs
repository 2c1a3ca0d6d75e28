//! A client's submission.

use std::sync::Arc;

use bytes::Bytes;
use hadoop_proto::ipc::server::Call;
use hadoop_proto::methods::SubmitApplication;
use hadoop_proto::yarn::{
    ApplicationAccessTypeProto, ApplicationSubmissionContextProto, ResourceRequestProto,
};
use hadoop_proto::{Message, RemoteError};
use ryarn_cluster::{Ask, Submission, Submit};
use ryarn_conf::Principal;

use super::errors::{bad_request, required, short};
use super::{Wire, ids};

/// A submission is kept for as long as its application lives.
const MOST_SUBMISSION_BYTES: usize = 32 << 20;
/// YARN cuts an application's type to this many characters.
const LONGEST_KIND: usize = 20;
const MOST_AM_ASKS: usize = 100_000;
/// A century, so that an end of life is always a date that can be written.
const LONGEST_LIFETIME_S: u64 = 100 * 365 * 24 * 3600;

/// `SubmitApplicationRequestProto`, with the context as the client encoded it.
#[derive(prost::Message)]
struct RawSubmission {
    #[prost(bytes = "vec", repeated, tag = "1")]
    context: Vec<Vec<u8>>,
}

impl Wire {
    pub fn submit(&self, call: &Call, owner: Arc<Principal>) -> Result<Submit, RemoteError> {
        check_size(call.body.len())?;
        let context = call.decode::<SubmitApplication>()?.application_submission_context;
        let context = required(context, "submission context")?;
        // A message that is sent in several parts is their concatenation.
        let bytes = call.decode_as::<RawSubmission>()?.context.concat();
        self.checked_submit(context, bytes, owner, call.caller_context().as_ref())
    }

    /// The same for a submission that did not come over RPC.
    pub fn submit_context(
        &self,
        context: ApplicationSubmissionContextProto,
        owner: Arc<Principal>,
    ) -> Result<Submit, RemoteError> {
        let bytes = context.encode_to_vec();
        check_size(bytes.len())?;
        self.checked_submit(context, bytes, owner, None::<&()>)
    }

    fn checked_submit(
        &self,
        context: ApplicationSubmissionContextProto,
        bytes: Vec<u8>,
        owner: Arc<Principal>,
        caller_context: Option<&impl Message>,
    ) -> Result<Submit, RemoteError> {
        let most = self.settings.delegation.max_conf_bytes;
        if context.am_container_spec.as_ref().is_some_and(|spec| spec.tokens_conf().len() > most) {
            return Err(bad_request(format!(
                "tokens_conf can have at most {most} bytes \
                 (yarn.resourcemanager.delegation-token.max-conf-size-bytes)"
            )));
        }
        let real_user = owner.real_user.as_deref().map(str::to_owned);
        let submission = self.submission(context, owner, real_user, caller_context)?;
        Ok(Submit { submission: Arc::new(submission), context: bytes.into() })
    }

    pub(super) fn submission(
        &self,
        context: ApplicationSubmissionContextProto,
        owner: Arc<Principal>,
        real_user: Option<String>,
        caller_context: Option<&impl Message>,
    ) -> Result<Submission, RemoteError> {
        if context.queue().is_empty() {
            return Err(bad_request("the queue name is empty"));
        }
        let text = |text: &str, what| short(text, what).map(str::to_owned);
        let acl = |kind| {
            let acls = context.am_container_spec.iter().flat_map(|spec| &spec.application_ac_ls);
            acls.rev()
                .find(|acl| acl.access_type() == kind)
                .map(|acl| text(acl.acl(), "an ACL").map(Into::into))
                .transpose()
        };
        let positive = |number: i64| u64::try_from(number).ok().filter(|&number| number > 0);
        let lifetime_s =
            context.application_timeouts.last().and_then(|timeout| positive(timeout.timeout()));
        let label = context
            .node_label_expression
            .as_deref()
            .map(|label| text(label.trim(), "the label expression"));
        Ok(Submission {
            id: ids::application(context.application_id)?,
            user: Arc::clone(&owner.name),
            owner,
            real_user,
            name: text(context.application_name(), "the name")?,
            kind: context.application_type().chars().take(LONGEST_KIND).collect(),
            queue: text(context.queue(), "the queue name")?,
            reservation: context
                .reservation_id
                .and_then(|id| super::reservations::id(Some(id)).ok()),
            priority: context.priority.map(|priority| priority.priority()),
            am_asks: (!context.unmanaged_am()).then(|| self.am_asks(&context)).transpose()?,
            label: label.transpose()?,
            max_attempts: positive(context.max_app_attempts().into())
                .map(|attempts| attempts as u32),
            failure_window_ms: positive(context.attempt_failures_validity_interval()),
            keeps_containers: context.keep_containers_across_application_attempts(),
            lifetime_ms: lifetime_s.map(|seconds| seconds.min(LONGEST_LIFETIME_S) * 1000),
            view_acl: acl(ApplicationAccessTypeProto::AppaccessViewApp)?,
            modify_acl: acl(ApplicationAccessTypeProto::AppaccessModifyApp)?,
            log_aggregation_context: encoded(
                context.log_aggregation_context.as_ref(),
                "the log aggregation context",
            )?,
            caller_context: encoded(caller_context, "the caller context")?,
            tags: context.application_tags.into_iter().collect(),
        })
    }

    fn am_asks(
        &self,
        context: &ApplicationSubmissionContextProto,
    ) -> Result<Vec<Ask>, RemoteError> {
        required(context.am_container_spec.as_ref(), "launch context for the AM")?;
        let requests = &context.am_container_resource_request;
        if requests.len() > MOST_AM_ASKS {
            return Err(bad_request(format!(
                "an AM can be asked for in at most {MOST_AM_ASKS} places"
            )));
        }
        let by_size = context.resource.clone().filter(|_| requests.is_empty()).map(|size| {
            ResourceRequestProto {
                resource_name: Some("*".into()),
                capability: Some(size),
                ..Default::default()
            }
        });
        requests.iter().chain(&by_size).map(|request| self.ask(request)).collect()
    }
}

fn check_size(bytes: usize) -> Result<(), RemoteError> {
    if bytes > MOST_SUBMISSION_BYTES {
        let fault = format!("a submission can have at most {MOST_SUBMISSION_BYTES} bytes");
        return Err(bad_request(fault));
    }
    Ok(())
}

/// A small message that is kept, and repeated in tokens or records.
fn encoded(message: Option<&impl Message>, what: &str) -> Result<Option<Bytes>, RemoteError> {
    const MOST_BYTES: usize = 64 * 1024;
    match message.map(Message::encode_to_vec) {
        Some(bytes) if bytes.len() > MOST_BYTES => {
            Err(bad_request(format!("{what} can have at most {MOST_BYTES} bytes")))
        }
        bytes => Ok(bytes.map(Bytes::from)),
    }
}
