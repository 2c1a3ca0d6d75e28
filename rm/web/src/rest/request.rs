//! What every REST handler is given: the caller, the format and the parameters.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::str::FromStr;

use axum::extract::{FromRequestParts, OriginalUri, Query, RawPathParams};
use axum::http::header::HOST;
use axum::http::request::Parts;
use ryarn_conf::ResourceTypes;

use super::{Format, RestError};
use crate::{Site, Visit};

/// A REST call at an active ResourceManager. It [asks](Visit::ask) the core as its caller.
pub struct Rest {
    pub visit: Visit,
    pub format: Format,
    /// The variables of the path, then the query's.
    path: Vec<(String, String)>,
    query: Vec<(String, String)>,
    /// As the caller wrote it, without the query and a last slash.
    url: String,
}

impl Rest {
    /// The variable `name` of the route's path.
    pub fn path(&self, name: &str) -> &str {
        named(&self.path, name).next().unwrap_or_default()
    }

    /// A query parameter, even if it is empty.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        named(&self.query, name).next()
    }

    /// A query parameter, unless it is empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.parameter(name).filter(|text| !text.is_empty())
    }

    /// A query parameter that is a number, unless it is empty.
    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, RestError> {
        let fault = |_| RestError::bad_request(format!("{name} must be a whole number"));
        self.text(name).map(|text| text.parse().map_err(fault)).transpose()
    }

    /// The items of a query parameter that may be repeated, and may be a list apart by commas.
    pub fn items(&self, name: &str) -> BTreeSet<&str> {
        let items = named(&self.query, name).flat_map(|list| list.split(',')).map(str::trim);
        items.filter(|item| !item.is_empty()).collect()
    }

    /// The cluster's resource types.
    pub fn types(&self) -> &ResourceTypes {
        &self.serving.wire.settings.resource_types
    }

    /// The URL that was called, for `Location`.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Deref for Rest {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}

impl FromRequestParts<Site> for Rest {
    type Rejection = RestError;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, RestError> {
        let format = Format::from_request_parts(parts, site).await?;
        let visit = Visit::from_request_parts(parts, site).await?;
        let Query(query) = Query::try_from_uri(&parts.uri)
            .map_err(|error| RestError::bad_request(error.body_text()))?;
        let path = RawPathParams::from_request_parts(parts, site).await;
        let path = path.map_err(|error| RestError::bad_request(error.body_text()))?;
        let path = path.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { visit, format, path, query, url: url(parts, site) })
    }
}

fn named<'a>(pairs: &'a [(String, String)], name: &str) -> impl Iterator<Item = &'a str> {
    pairs.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn url(parts: &Parts, site: &Site) -> String {
    let addresses = &site.settings.addresses;
    let host = parts.headers.get(HOST).and_then(|host| host.to_str().ok());
    let host = host.map_or_else(|| addresses.webapp.advertised.to_string(), str::to_owned);
    let uri = parts.extensions.get::<OriginalUri>().map_or(&parts.uri, |uri| &uri.0);
    format!("{}{host}{}", addresses.scheme(), uri.path().trim_end_matches('/'))
}
