//! The keys of placement constraints.

use super::reader::{MAX_INT, Reader};
use crate::{PlacementHandler, PlacementSettings};

const RETRY_ATTEMPTS: &str = "yarn.resourcemanager.placement-constraints.retry-attempts";
const HANDLERS: [(&str, PlacementHandler); 3] = [
    ("disabled", PlacementHandler::Disabled),
    ("scheduler", PlacementHandler::Scheduler),
    ("placement-processor", PlacementHandler::Processor),
];

pub(super) fn read(reader: &mut Reader<'_>) -> PlacementSettings {
    let (default, key) = (PlacementSettings::default(), PlacementHandler::KEY);
    let handler = reader.string(key).and_then(|_| reader.choice(key, &HANDLERS));
    PlacementSettings {
        handler: handler.unwrap_or(default.handler),
        retry_attempts: reader
            .integer(RETRY_ATTEMPTS, 0..=MAX_INT)
            .unwrap_or(default.retry_attempts),
    }
}
