//! The kill button, and what it sends.

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use ryarn_cluster::{ApplicationState, ApplicationView, Kill};

use super::parts::address::Address;
use super::parts::frame;
use super::reader::Reader;
use crate::guards::{check_named, comes_from_here};
use crate::{Site, WebError};

/// A button that asks once more, for a reader who may use it.
pub fn button(reader: &Reader, view: &ApplicationView) -> Markup {
    let is_offered = reader.settings.security.ui_actions_enabled
        && check_named(&reader.settings, &reader.visit.caller).is_ok()
        && view.may_modify
        && view.row.state < ApplicationState::Finished;
    html! {
        @if is_offered {
            details.kill {
                summary.button.danger { "Kill…" }
                form.card method="post" action={ (Address::page_of("app", view.row.id)) "/kill" } {
                    p { "This stops all its containers, and cannot be undone." }
                    button.danger { "Kill the application" }
                }
            }
        }
    }
}

pub async fn submit(State(site): State<Site>, mut parts: Parts) -> Response {
    match kill(&mut parts, &site).await {
        Ok(page) => Redirect::to(&page.to_string()).into_response(),
        Err(error) => frame::respond(&site, &parts, Err(error)),
    }
}

/// Gives the address of the application's page.
async fn kill(parts: &mut Parts, site: &Site) -> Result<Address, WebError> {
    if !site.settings.security.ui_actions_enabled {
        let cause =
            "the pages change nothing: yarn.resourcemanager.webapp.ui-actions.enabled is false";
        return Err(WebError::Forbidden(cause.into()));
    }
    if comes_from_here(&parts.headers) != Some(true) {
        let cause = "only this site's own pages can send this; programs use the REST API";
        return Err(WebError::Forbidden(cause.into()));
    }
    let reader = Reader::new(parts, site).await?;
    check_named(&site.settings, &reader.visit.caller)?;
    let id = reader.application_id()?;
    reader.ask(Kill { id, reason: "The web UI's kill button was used.".into() }).await?;
    Ok(Address::page_of("app", id))
}
