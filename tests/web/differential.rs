//! The same requests go to stock and to ryarn, in the same cluster state, under each scheduler.

use crate::fixture::{Policy, compare};
use crate::{rest, stock_figures};

fn answers_are_stocks(policy: Policy) {
    compare(policy, &[rest::EXCEPTIONS, stock_figures::EXCEPTIONS], |survey, state| {
        rest::read(survey, state);
        stock_figures::read(survey);
        // This changes the state, so it comes last.
        rest::write(survey, state);
    });
}

#[test]
fn answers_are_stocks_under_capacity() {
    answers_are_stocks(Policy::Capacity);
}

#[test]
fn answers_are_stocks_under_fair() {
    answers_are_stocks(Policy::Fair);
}

#[test]
#[ignore = "a third stock ResourceManager, for the few fields that are FIFO's own"]
fn answers_are_stocks_under_fifo() {
    answers_are_stocks(Policy::Fifo);
}
