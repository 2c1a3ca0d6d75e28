//! `/apps`, and all that is below it.

pub(super) mod attempts;
pub(super) mod changes;
mod filter;
mod launch_context;
pub(super) mod listing;
mod row;
pub(super) mod signal;
pub(super) mod submit;

use ryarn_cluster::{ApplicationDetails, ApplicationState, GetApplicationDetails};
use ryarn_server::Rules;

use super::{Rest, RestError, ids};
use crate::states::APPLICATION_STATES;

/// The application that the path names.
async fn find(rest: &Rest) -> Result<Box<ApplicationDetails>, RestError> {
    let id = ids::application(rest.path("app"))?;
    Ok(rest.ask(Rules::Applications, GetApplicationDetails { id }).await?)
}

fn state_name(state: ApplicationState) -> &'static str {
    APPLICATION_STATES.iter().find(|(_, known)| *known == Some(state)).map_or("", |(name, _)| name)
}
