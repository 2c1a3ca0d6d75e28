//! Who reads a page, and at which address.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use maud::{Markup, html};
use ryarn_cluster::{ApplicationId, Call, Page, Resource};
use ryarn_conf::Settings;
use ryarn_server::wire::ids;
use ryarn_server::{Gate, Rules, wall_ms};

use super::parts::address::Address;
use super::parts::text;
use crate::{Site, Visit, Visitor, WebError};

pub struct Reader {
    pub visit: Visit,
    pub settings: Arc<Settings>,
    pub here: Address,
    /// The part of the path that varies, or nothing.
    pub subject: String,
    pub now_ms: u64,
}

impl Reader {
    pub async fn new(parts: &mut Parts, site: &Site) -> Result<Self, WebError> {
        let subject = parts.extract::<Option<Path<String>>>().await;
        let subject = subject.map_err(|error| WebError::BadRequest(error.body_text()))?;
        let visitor = Visitor::from_request_parts(parts, site).await?;
        visitor.check_service(site, Gate::Client, &parts.method).await?;
        Ok(Self {
            visit: Visit::from_request_parts(parts, site).await?,
            settings: Arc::clone(&site.settings),
            here: Address::of(&parts.uri),
            subject: subject.map(|Path(subject)| subject).unwrap_or_default(),
            now_ms: wall_ms(),
        })
    }

    pub async fn ask<C: Call>(&self, call: C) -> Result<C::Answer, WebError> {
        self.visit.ask(Rules::Applications, call).await
    }

    /// The same for a call that the ACLs of queues decide on.
    pub async fn ask_about_queues<C: Call>(&self, call: C) -> Result<C::Answer, WebError> {
        self.visit.ask(Rules::Queues, call).await
    }

    /// Gives each row of a listing to `take`. The loop does its other work between the pages.
    pub async fn scan<C, Row, Cursor>(
        &self,
        call: impl Fn(Option<Cursor>) -> C,
        mut take: impl FnMut(Row),
    ) -> Result<(), WebError>
    where
        C: Call<Answer = Page<Row, Cursor>>,
    {
        let mut from = None;
        loop {
            let page = self.ask(call(from)).await?;
            page.rows.into_iter().for_each(&mut take);
            from = page.next;
            if from.is_none() {
                return Ok(());
            }
        }
    }

    /// The id in the path.
    pub fn id<Id: FromStr<Err: Display>>(&self) -> Result<Option<Id>, WebError> {
        self.subject
            .parse()
            .map(Some)
            .map_err(|error: Id::Err| WebError::BadRequest(error.to_string()))
    }

    pub fn application_id(&self) -> Result<ApplicationId, WebError> {
        Ok(ids::application(self.id()?)?)
    }

    /// The index of the one of these ranges of time that `range=` names.
    pub fn range(&self, ranges: &[(&str, u64)]) -> Result<Option<usize>, WebError> {
        let index = |name| {
            let index = ranges.iter().position(|&(known, _)| known == name);
            index.ok_or_else(|| WebError::BadRequest(format!("there is no range {name:?}")))
        };
        self.here.get("range").map(index).transpose()
    }

    /// How far from now a time is, with the date for the pointer.
    pub fn relative(&self, ms: u64) -> Markup {
        let span = text::span(self.now_ms.abs_diff(ms));
        // What has just happened may be a little later than the request.
        let is_ahead = ms > self.now_ms + 1000;
        html! { span title=(text::date(ms)) { @if is_ahead { "in\u{a0}" (span) } @else { (span) "\u{a0}ago" } } }
    }

    /// A date, and how far from now it is.
    pub fn when(&self, ms: u64) -> Markup {
        html! { (text::date(ms)) " " span.soft { "(" (self.relative(ms)) ")" } }
    }

    pub fn size(&self, size: &Resource) -> String {
        text::resource(size, &self.settings.resource_types)
    }
}
