//! What the pages are made of.

pub mod address;
pub mod chart;
pub mod filters;
pub mod frame;
pub mod listing;
pub mod text;
pub mod why;
pub mod widgets;
