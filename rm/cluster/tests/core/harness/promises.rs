//! Making promises: nodes for an application, and advance reservations in the queue `other`.

use super::*;

impl World {
    /// Promises a node to an application, from so many seconds ahead.
    pub fn promise(&mut self, number: i32, host: &str, in_s: u64) {
        let node = self.node(host).registration().address.id.clone();
        let start_ms = self.now_ms + in_s * 1000;
        self.directly(|cluster| cluster.promise_nodes(application(number), &[node], start_ms));
    }

    /// All of `gb`, from so many seconds ahead until so many.
    pub fn wanting(&self, gb: i64, from_s: i64, to_s: i64) -> Definition {
        let (size, duration_ms) = (Resource::new(1024, 1), (to_s - from_s) * 1000);
        Definition {
            name: None,
            arrival_ms: self.now_ms as i64 + from_s * 1000,
            deadline_ms: self.now_ms as i64 + to_s * 1000,
            period_ms: 0,
            priority: None,
            interpreter: Interpreter::All,
            stages: vec![Stage { size, containers: gb, concurrency: 1, duration_ms }],
        }
    }

    pub fn try_book(&mut self, definition: Definition) -> Result<ReservationId, CallError> {
        let id = self.call(GetNewReservation)?;
        self.call(SubmitReservation { id, queue: "other".into(), definition }).map(|()| id)
    }

    pub fn book(&mut self, gb: i64, from_s: i64, to_s: i64) -> ReservationId {
        self.try_book(self.wanting(gb, from_s, to_s)).unwrap()
    }

    /// Starts an unmanaged job in a reservation that wants `wanted` containers of 1 GB.
    pub fn job_within(&mut self, id: ReservationId, number: i32, wanted: usize) -> Job {
        Job::new(self.start(within(id, unmanaged(number))), wanted, Resource::new(1024, 1))
    }
}

pub fn within(id: ReservationId, submission: Submission) -> Submission {
    Submission { queue: "other".into(), reservation: Some(id), ..submission }
}
