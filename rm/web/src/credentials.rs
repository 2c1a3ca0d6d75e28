//! The keystores, keytab and secret that the port needs, opened before it is.

use ryarn_conf::{Errors, Problem, Settings};
use tokio_rustls::TlsConnector;

use crate::auth::Authenticator;
use crate::tls::{self, Tls};

pub(crate) struct Credentials {
    pub tls: Option<Tls>,
    /// For AMs whose tracking URL is `https`.
    pub connector: Option<TlsConnector>,
    pub authenticator: Authenticator,
}

impl Credentials {
    /// What the port can do without goes to `notices`.
    pub fn open(settings: &Settings, notices: &mut Vec<Problem>) -> Result<Self, Errors> {
        let connector = settings.http.proxy_trust.as_ref().map(tls::connector).transpose();
        let connector = connector.unwrap_or_else(|problem| {
            let message = format!("the proxy cannot reach AMs by HTTPS: {}", problem.message);
            notices.push(Problem { message, ..problem });
            None
        });
        let tls = settings.http.tls.as_ref().map(|tls| Tls::open(tls, notices)).transpose();
        match (tls, Authenticator::new(settings, notices)) {
            (Ok(tls), Ok(authenticator)) => Ok(Self { tls, connector, authenticator }),
            (tls, authenticator) => {
                Err(Errors(tls.err().into_iter().chain(authenticator.err()).collect()))
            }
        }
    }
}

/// The errors that would keep the port from opening. It adds to `notices` as a start would.
pub fn check(settings: &Settings, notices: &mut Vec<Problem>) -> Vec<Problem> {
    Credentials::open(settings, notices).err().map_or(Vec::new(), |errors| errors.0)
}
