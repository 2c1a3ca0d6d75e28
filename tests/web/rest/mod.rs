//! REST under `/ws/v1/cluster`.

mod activities;
mod api_client;
mod exceptions;
mod formats;
mod listings;
mod reads;
mod writes;

pub use self::exceptions::EXCEPTIONS;
pub use self::reads::read;
pub use self::writes::write;

const BASE: &str = "/ws/v1/cluster";

fn attempt_of(application: &str, number: u32) -> String {
    format!("{}_{number:06}", application.replace("application", "appattempt"))
}

/// Of the first attempt.
fn container_of(application: &str, number: u32) -> String {
    format!("{}_01_{number:06}", application.replace("application", "container"))
}
