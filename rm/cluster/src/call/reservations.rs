//! What clients ask about advance reservations.

pub use ryarn_sla::reservations::{
    Definition, Interpreter, LAST_MS, Piece, Reservation, ReservationId, Stage,
};

/// An id for a reservation to be submitted.
#[derive(Clone, Debug)]
pub struct GetNewReservation;

/// Books room in a reservable queue. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct SubmitReservation {
    pub id: ReservationId,
    pub queue: String,
    pub definition: Definition,
}

/// Books anew, or leaves the reservation as it was. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct UpdateReservation {
    pub id: ReservationId,
    pub definition: Definition,
}

/// Gives the room back. The answer comes once that is stored.
#[derive(Clone, Debug)]
pub struct DeleteReservation {
    pub id: ReservationId,
}

/// The reservations with a window in a span, in id order.
#[derive(Clone, Debug)]
pub struct ListReservations {
    /// `None` stands for all whose reservations the caller may list.
    pub queue: Option<String>,
    /// Only this one, whatever its times.
    pub id: Option<ReservationId>,
    pub from_ms: i64,
    pub to_ms: i64,
}
