//! ApplicationClientProtocol: the calls on advance reservations.

use hadoop_proto::ipc::server::Call;
use hadoop_proto::yarn::{GetNewReservationResponseProto, ReservationListResponseProto};
use hadoop_proto::{Message, methods as m};
use ryarn_cluster::{DeleteReservation, GetNewReservation};

use super::{ClientService, Response};
use crate::users::Rules;
use crate::wire::reservations::{id, id_proto, listing};

impl ClientService {
    pub(super) async fn new_reservation(&self, call: &Call) -> Response {
        call.decode::<m::GetNewReservation>()?;
        let reservation_id = Some(id_proto(self.ask(call, Rules::None, GetNewReservation).await?));
        Ok(GetNewReservationResponseProto { reservation_id }.encode_to_vec())
    }

    pub(super) async fn submit_reservation(&self, call: &Call) -> Response {
        let request = self.wire.reservation_submission(call.decode::<m::SubmitReservation>()?)?;
        self.ask(call, Rules::Queues, request).await.map(|()| Vec::new())
    }

    pub(super) async fn update_reservation(&self, call: &Call) -> Response {
        let request = self.wire.reservation_update(call.decode::<m::UpdateReservation>()?)?;
        self.ask(call, Rules::Queues, request).await.map(|()| Vec::new())
    }

    pub(super) async fn delete_reservation(&self, call: &Call) -> Response {
        let id = id(call.decode::<m::DeleteReservation>()?.reservation_id)?;
        self.ask(call, Rules::Queues, DeleteReservation { id }).await.map(|()| Vec::new())
    }

    pub(super) async fn list_reservations(&self, call: &Call) -> Response {
        let request = call.decode::<m::ListReservations>()?;
        let listed = self.ask(call, Rules::Queues, listing(&request)?).await?;
        let with_allocation = request.include_resource_allocations();
        let reservations = listed.iter().map(|it| self.wire.reservation_state(it, with_allocation));
        Ok(ReservationListResponseProto { reservations: reservations.collect() }.encode_to_vec())
    }
}
