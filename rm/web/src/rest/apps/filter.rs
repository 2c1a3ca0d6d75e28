//! The query parameters that choose applications, and their fields.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ryarn_cluster::{ApplicationFilter, ApplicationState, FinalStatus};

use super::APPLICATION_STATES;
use super::row::FINAL_STATUSES;
use crate::rest::{Rest, RestError};

const DESELECTS: [&str; 5] = [
    "resourceRequests",
    "timeouts",
    "appNodeLabelExpression",
    "amNodeLabelExpression",
    "resourceInfo",
];

/// What `/apps` is asked for.
pub(super) struct Wanted {
    /// `None` if it names only states that no application is ever in.
    pub filter: Option<ApplicationFilter>,
    pub limit: usize,
    /// As on stock, it is applied after the limit.
    pub final_status: Option<FinalStatus>,
}

/// The fields that `deSelects` leaves out.
#[derive(Clone, Copy)]
pub(super) struct Omitted {
    pub requests: bool,
    pub timeouts: bool,
    pub am_label: bool,
    pub partitions: bool,
}

impl Wanted {
    pub fn read(rest: &Rest) -> Result<Self, RestError> {
        let states = states(rest.items("states").into_iter().chain(rest.items("state")))?;
        let lower = |name| rest.items(name).into_iter().map(str::to_lowercase).collect();
        let one = |name| rest.text(name).map(str::to_owned).into_iter().collect();
        let filter = ApplicationFilter {
            states: states.iter().filter_map(|&(_, state)| state).collect(),
            kinds: lower("applicationTypes"),
            tags: lower("applicationTags"),
            users: one("user"),
            queues: one("queue"),
            name: rest.parameter("name").map(str::to_owned),
            started_ms: range(rest, "startedTimeBegin", "startedTimeEnd")?,
            finished_ms: range(rest, "finishedTimeBegin", "finishedTimeEnd")?,
            ..ApplicationFilter::default()
        };
        let limit = match rest.number::<i64>("limit")? {
            Some(..=0) => return Err(RestError::bad_request("limit must be greater than 0")),
            limit => limit.map_or(usize::MAX, |limit| limit as usize),
        };
        Ok(Self {
            filter: (filter.states.is_empty() == states.is_empty()).then_some(filter),
            limit,
            final_status: rest.text("finalStatus").map(final_status).transpose()?,
        })
    }
}

impl Omitted {
    /// Stock takes `appNodeLabelExpression`, and shows that field all the same.
    pub fn read(rest: &Rest) -> Result<Self, RestError> {
        let mut named = [false; DESELECTS.len()];
        for name in rest.items("deSelects") {
            let index = DESELECTS.iter().position(|known| known.eq_ignore_ascii_case(name));
            let fault = || format!("deSelects has {name:?}, and takes only {DESELECTS:?}");
            named[index.ok_or_else(|| RestError::bad_request(fault()))?] = true;
        }
        let [requests, timeouts, _, am_label, partitions] = named;
        Ok(Self { requests, timeouts, am_label, partitions })
    }
}

/// The states with these names, in any case.
pub(super) fn states<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> Result<BTreeSet<(&'static str, Option<ApplicationState>)>, RestError> {
    let state = |name: &str| {
        let known =
            APPLICATION_STATES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        known.ok_or_else(|| {
            let all = APPLICATION_STATES.map(|(name, _)| name).join(", ");
            RestError::bad_request(format!("{name:?} is not one of the states {all}"))
        })
    };
    names.into_iter().map(state).collect()
}

fn final_status(name: &str) -> Result<FinalStatus, RestError> {
    let known = FINAL_STATUSES.into_iter().find(|&(known, _)| known == name);
    known.map(|(_, status)| status).ok_or_else(|| {
        let all = FINAL_STATUSES.map(|(name, _)| name).join(", ");
        RestError::illegal_argument(format!("finalStatus must be one of {all}"))
    })
}

fn range(rest: &Rest, begin: &str, end: &str) -> Result<Option<RangeInclusive<i64>>, RestError> {
    let (first, last) = (rest.number(begin)?, rest.number(end)?);
    let range = first.unwrap_or(0)..=last.unwrap_or(i64::MAX);
    if *range.start() < 0 || range.is_empty() {
        let fault = format!("{begin} must be at least 0, and {end} no earlier");
        return Err(RestError::bad_request(fault));
    }
    Ok(first.or(last).map(|_| range))
}
