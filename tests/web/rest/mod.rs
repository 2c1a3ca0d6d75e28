//! REST under `/ws/v1/cluster`.

mod formats;
