//! ApplicationClientProtocol: the calls that change a live application.

use hadoop_proto::ipc::server::Call;
use hadoop_proto::yarn::*;
use hadoop_proto::{Exception, Message, methods as m};
use ryarn_cluster::{FailAttempt, Move, SetDeadline, SetPriority};

use super::{ClientService, Response};
use crate::users::Rules;
use crate::wire::{ids, required, short, signal, times};

impl ClientService {
    pub(super) async fn move_application(&self, call: &Call) -> Response {
        let request = call.decode::<m::MoveApplicationAcrossQueues>()?;
        let id = ids::application(Some(request.application_id))?;
        let queue = short(request.target_queue, "the queue name")?;
        self.ask(call, Rules::Queues, Move { id, queue }).await?;
        Ok(Vec::new())
    }

    pub(super) async fn set_priority(&self, call: &Call) -> Response {
        let request = call.decode::<m::UpdateApplicationPriority>()?;
        let change = SetPriority {
            id: ids::application(Some(request.application_id))?,
            priority: request.application_priority.priority(),
        };
        let priority = Some(self.ask(call, Rules::Queues, change).await?);
        let application_priority = Some(PriorityProto { priority });
        Ok(UpdateApplicationPriorityResponseProto { application_priority }.encode_to_vec())
    }

    pub(super) async fn signal(&self, call: &Call) -> Response {
        let request = signal(call.decode::<m::SignalToContainer>()?)?;
        let answer = self.ask(call, Rules::Applications, request).await;
        // YARN has one class for every container that is not there.
        answer.map(|()| Vec::new()).map_err(|error| match error.class {
            Exception::ApplicationNotFound => Exception::Yarn.with(error.message),
            _ => error,
        })
    }

    pub(super) async fn fail_attempt(&self, call: &Call) -> Response {
        let id = ids::attempt(call.decode::<m::FailApplicationAttempt>()?.application_attempt_id)?;
        self.ask(call, Rules::Applications, FailAttempt { id }).await?;
        Ok(Vec::new())
    }

    /// The lifetime is the only kind of timeout.
    pub(super) async fn set_timeouts(&self, call: &Call) -> Response {
        let mut request = call.decode::<m::UpdateApplicationTimeouts>()?;
        let id = ids::application(Some(request.application_id))?;
        let mut timeout = required(request.application_timeouts.pop(), "timeout")?;
        let deadline_ms = times::parse(timeout.expire_time())?;
        let change = SetDeadline { id, deadline_ms };
        let in_force_ms = self.ask(call, Rules::Applications, change).await?;
        // The `yarn` command takes any other text than its own to mean that the time was cut.
        if in_force_ms != deadline_ms {
            timeout.expire_time = times::format(in_force_ms);
        }
        let application_timeouts = vec![timeout];
        Ok(UpdateApplicationTimeoutsResponseProto { application_timeouts }.encode_to_vec())
    }
}
