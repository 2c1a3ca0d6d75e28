//! What a reservation asks for: YARN's reservation definition language.

use std::fmt;
use std::str::FromStr;

use ryarn_conf::{MAX_AMOUNT, Resource};

use super::Refusal;

/// No time is later than this, in the year 10889, so that sums of times cannot overflow.
pub const LAST_MS: i64 = 1 << 48;
const MOST_STAGES: usize = 100;
/// Reservations are followed once a second.
const SHORTEST_PERIOD_MS: i64 = 1000;

/// Such as `reservation_1700000000000_0001`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReservationId {
    pub cluster_timestamp: i64,
    pub number: i64,
}

/// Stages to be placed between two wall times.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: Option<String>,
    pub arrival_ms: i64,
    pub deadline_ms: i64,
    /// After this long it comes again, until it is deleted. 0 is once.
    pub period_ms: i64,
    /// It is kept and shown. As in YARN, it has no effect.
    pub priority: Option<i32>,
    pub interpreter: Interpreter,
    pub stages: Vec<Stage>,
}

/// How the stages go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpreter {
    /// One of them.
    Any,
    /// All, in any order.
    All,
    /// Each after the one before it.
    Order,
    /// The same, with no time between them.
    OrderNoGap,
}

/// Containers of one size, each for the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    pub size: Resource,
    pub containers: i64,
    /// How many must run at the same time.
    pub concurrency: i64,
    pub duration_ms: i64,
}

impl Definition {
    /// What must hold of any definition, a stored one too.
    pub fn check_times(&self) -> Result<(), Refusal> {
        let &Self { arrival_ms, deadline_ms, period_ms, .. } = self;
        let fault = if !(0 <= arrival_ms && arrival_ms < deadline_ms && deadline_ms <= LAST_MS) {
            format!(
                "its arrival, {arrival_ms}, and its deadline, {deadline_ms}, are not two times in order"
            )
        } else if period_ms != 0 && !(SHORTEST_PERIOD_MS..=LAST_MS).contains(&period_ms) {
            format!("its period, {period_ms} ms, is neither 0 nor at least {SHORTEST_PERIOD_MS}")
        } else if period_ms != 0 && deadline_ms - arrival_ms > period_ms {
            format!("its window is longer than its period, {period_ms} ms")
        } else {
            return Ok(());
        };
        Err(Refusal::Invalid(fault))
    }

    pub(super) fn check(&self, now_ms: i64, longest_period_ms: i64) -> Result<(), Refusal> {
        self.check_times()?;
        if !(1..=MOST_STAGES).contains(&self.stages.len()) {
            return Err(Refusal::Invalid(format!("it must have 1 to {MOST_STAGES} requests")));
        }
        self.stages.iter().try_for_each(Stage::check)?;
        let (window_ms, needed_ms) = (self.deadline_ms - self.arrival_ms, self.shortest_ms());
        let fault = if self.deadline_ms <= now_ms {
            format!("its deadline, {}, is in the past", self.deadline_ms)
        } else if window_ms < needed_ms {
            format!("it needs {needed_ms} ms, and has {window_ms} from its arrival to its deadline")
        } else if self.period_ms != 0 && longest_period_ms % self.period_ms != 0 {
            format!(
                "its period, {} ms, does not divide {longest_period_ms} \
                 (yarn.resourcemanager.reservation-system.max-periodicity)",
                self.period_ms
            )
        } else {
            return Ok(());
        };
        Err(Refusal::Invalid(fault))
    }

    /// For each window that reaches into a span, how much later than the first it is.
    pub(super) fn shifts(&self, from_ms: i64, to_ms: i64) -> impl Iterator<Item = i64> + use<> {
        let &Self { arrival_ms, deadline_ms, period_ms, .. } = self;
        let (from_ms, to_ms) = (from_ms.clamp(0, 4 * LAST_MS), to_ms.min(4 * LAST_MS));
        let first = match from_ms - deadline_ms {
            ..0 => Some(0),
            late_ms => late_ms.checked_div(period_ms).map(|missed| (missed + 1) * period_ms),
        };
        std::iter::successors(first, move |shift| (period_ms > 0).then_some(shift + period_ms))
            .take_while(move |shift| arrival_ms + shift < to_ms)
    }

    fn shortest_ms(&self) -> i64 {
        let durations = self.stages.iter().map(|stage| stage.duration_ms);
        match self.interpreter {
            Interpreter::Any => durations.min().unwrap_or(0),
            Interpreter::All => durations.max().unwrap_or(0),
            Interpreter::Order | Interpreter::OrderNoGap => durations.sum(),
        }
    }
}

impl Stage {
    fn check(&self) -> Result<(), Refusal> {
        let &Self { size, containers, concurrency, duration_ms } = self;
        let is_sane = |amount: &i64| (0..=MAX_AMOUNT).contains(&amount.saturating_mul(containers));
        let fault = if containers < 1 || concurrency < 1 || containers % concurrency != 0 {
            format!("{containers} containers are no whole number of gangs of {concurrency}")
        } else if !(1..=LAST_MS).contains(&duration_ms) {
            format!("{duration_ms} ms is no duration")
        } else if size.memory_mb() < 1 || !size.0.iter().all(is_sane) {
            "a request is for no memory, for a negative amount, or for more than any cluster has"
                .into()
        } else {
            return Ok(());
        };
        Err(Refusal::Invalid(fault))
    }
}

impl fmt::Display for ReservationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "reservation_{}_{:04}", self.cluster_timestamp, self.number)
    }
}

impl FromStr for ReservationId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (timestamp, number) = text.strip_prefix("reservation_")?.split_once('_')?;
            Some(Self { cluster_timestamp: timestamp.parse().ok()?, number: number.parse().ok()? })
        };
        parse().ok_or_else(|| format!("{text:?} is not a reservation id"))
    }
}
