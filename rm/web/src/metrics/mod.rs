//! `/metrics`, for Prometheus. Nothing is kept between scrapes.

mod cluster;
mod server;
mod sheet;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use self::cluster::Figures;
use self::sheet::Sheet;
use crate::scrape::Scrape;
use crate::{Site, Visitor, WebError};

/// A standby has only the figures of its process.
pub(crate) async fn show(
    State(site): State<Site>,
    visitor: Visitor,
) -> Result<impl IntoResponse, WebError> {
    let scrape = Scrape::begin().await;
    let figures = match visitor.visit(&site) {
        Some(visit) => Some(Figures::gather(&visit).await?),
        None => None,
    };
    let text = scrape.write(move || {
        let mut sheet = Sheet::new();
        server::write(&mut sheet, &site);
        figures.inspect(|figures| figures.write(&mut sheet));
        sheet.finish()
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await))
}
