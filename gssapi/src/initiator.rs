//! The side of a client, which gets tickets from the KDC.

use std::cell::Cell;
use std::ffi::CString;
use std::fmt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::handles::{Buffer, Credential, Name, Usage, c_string, file_name};
use crate::library::{CONTINUE_NEEDED, Input, KERBEROS, Oid, SPNEGO, library};
use crate::{Acceptor, Context, Error, Lane, krb5};

/// Mutual authentication, detection of replays and of gaps, privacy and integrity.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;

static INITIATING: Lane = Lane::new("kerberos-kdc", 8);

/// One principal's way to tickets. Clones share them.
#[derive(Clone)]
pub struct Initiator(Arc<Identity>);

struct Identity {
    principal: String,
    source: Source,
}

enum Source {
    /// Filled by somebody else, as by `kinit`. `None` is the user's default cache.
    Cache(Option<CString>),
    Keytab {
        keytab: CString,
        login: Mutex<Option<Login>>,
    },
}

struct Login {
    cache: Arc<MemoryCache>,
    renew_at: Instant,
    expires_at: Instant,
}

/// Each login has its own, so that connections under way keep the tickets that they began with.
struct MemoryCache(CString);

/// A cache with a valid ticket. It lasts as long as this value.
pub struct Tickets {
    name: Option<CString>,
    login: Option<Arc<MemoryCache>>,
}

impl Initiator {
    /// Logs in when it first needs a ticket, and again when half of that one's life is over. Fails
    /// unless the keytab can be read and holds the principal's keys.
    pub fn from_keytab(principal: &str, keytab: &Path) -> Result<Self, Error> {
        Acceptor::new(principal, keytab)?;
        let principal = match principal.contains('@') {
            true => principal.to_owned(),
            false => format!("{principal}@{}", krb5::default_realm()?),
        };
        let source = Source::Keytab { keytab: file_name(keytab)?, login: Mutex::new(None) };
        Ok(Self(Arc::new(Identity { principal, source })))
    }

    /// Uses the tickets in a file, or without one in the user's default cache.
    pub fn from_cache(file: Option<&Path>) -> Result<Self, Error> {
        let tickets = Tickets { name: file.map(file_name).transpose()?, login: None };
        let found = tickets.credential(&Name::none(library()?), &KERBEROS);
        let (principal, _) = found
            .and_then(|credential| credential.inquire())
            .map_err(|error| error.during("there is no valid Kerberos ticket; run kinit"))?;
        Ok(Self(Arc::new(Identity { principal, source: Source::Cache(tickets.name) })))
    }

    /// With its realm.
    pub fn principal(&self) -> &str {
        &self.0.principal
    }

    /// Logs in if that is due, and blocks meanwhile.
    pub fn log_in(&self) -> Result<(), Error> {
        self.0.tickets().map(drop)
    }

    /// Logs in if that is due.
    pub async fn tickets(&self) -> Result<Tickets, Error> {
        let identity = Arc::clone(&self.0);
        INITIATING.run(move || identity.tickets()).await?
    }

    /// The first token for the principal `server`, and the context that awaits its reply.
    pub async fn start(&self, server: &str) -> Result<(Vec<u8>, Initiation), Error> {
        self.start_with(server, &KERBEROS).await
    }

    /// A token for HTTP's `Authorization: Negotiate`, before base64.
    pub async fn negotiate_token(&self, server: &str) -> Result<Vec<u8>, Error> {
        Ok(self.start_with(server, &SPNEGO).await?.0)
    }

    async fn start_with(
        &self,
        server: &str,
        mechanism: &'static Oid,
    ) -> Result<(Vec<u8>, Initiation), Error> {
        let (identity, server) = (Arc::clone(&self.0), server.to_owned());
        let start = move || {
            let (library, tickets) = (library()?, identity.tickets()?);
            let own = Name::principal(library, &identity.principal)?;
            let mut initiation = Initiation {
                context: Context::new(library),
                server: Name::principal(library, &server)?,
                credential: tickets.credential(&own, mechanism)?,
                mechanism,
                _tickets: tickets,
            };
            let doing = format!("{} cannot get a ticket for {server}", identity.principal);
            let (token, _) = initiation.step(&mut []).map_err(|error| error.during(doing))?;
            Ok((token, initiation))
        };
        INITIATING.run(start).await?
    }
}

impl fmt::Debug for Initiator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Initiator({:?})", self.0.principal)
    }
}

/// A context whose server has not yet proved itself.
pub struct Initiation {
    context: Context,
    server: Name,
    credential: Credential,
    mechanism: &'static Oid,
    _tickets: Tickets,
}

// SAFETY: names and credentials are not tied to a thread, and only this value can reach these.
unsafe impl Send for Initiation {}

impl Initiation {
    /// Checks the server's reply, which needs no KDC.
    pub fn finish(mut self, mut reply: Vec<u8>) -> Result<Context, Error> {
        match self.step(&mut reply)? {
            (_, true) => Ok(self.context),
            (_, false) => Err(Error::new("the server has not proved who it is")),
        }
    }

    /// The next token, and whether the context is complete.
    fn step(&mut self, input: &mut [u8]) -> Result<(Vec<u8>, bool), Error> {
        let library = library()?;
        let (input, mut output, mut minor) = (Input::scratch(input), Buffer::new(library), 0);
        // SAFETY: the credential and the name are live, the context is null or from the step
        // before, and channel bindings and the results that are not wanted may be null.
        let major = unsafe {
            (library.gss_init_sec_context)(
                &mut minor,
                self.credential.handle,
                &mut self.context.handle,
                self.server.handle,
                self.mechanism,
                FLAGS,
                0,
                null_mut(),
                &input,
                null_mut(),
                &mut output.raw,
                null_mut(),
                null_mut(),
            )
        };
        if major != CONTINUE_NEEDED {
            library.check(major, minor)?;
        }
        Ok((output.bytes().to_vec(), major != CONTINUE_NEEDED))
    }
}

impl Identity {
    fn tickets(&self) -> Result<Tickets, Error> {
        let (keytab, login) = match &self.source {
            Source::Cache(name) => return Ok(Tickets { name: name.clone(), login: None }),
            Source::Keytab { keytab, login } => (keytab, login),
        };
        let mut current = login.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(login) = current.as_ref().filter(|login| Instant::now() < login.renew_at) {
            return Ok(login.tickets());
        }
        let doing = format!("cannot log in as {}", self.principal);
        let error = match self.log_in(keytab) {
            Ok(login) => return Ok(current.insert(login).tickets()),
            Err(error) => error.during(doing),
        };
        let now = Instant::now();
        let Some(login) = current.as_mut().filter(|login| now < login.expires_at) else {
            return Err(error);
        };
        let left = login.expires_at - now;
        tracing::warn!("{error}; the present ticket lasts for {} s more", left.as_secs());
        login.renew_at = now + (left / 2).min(Duration::from_secs(60));
        Ok(login.tickets())
    }

    fn log_in(&self, keytab: &CString) -> Result<Login, Error> {
        static LOGINS: AtomicU64 = AtomicU64::new(0);
        let number = LOGINS.fetch_add(1, Ordering::Relaxed);
        let cache = Arc::new(MemoryCache(c_string(format!("MEMORY:ryarn-{number}"))?));
        let name = Name::principal(library()?, &self.principal)?;
        let store = [(c"client_keytab", keytab.as_c_str()), (c"ccache", cache.0.as_c_str())];
        let now = Instant::now();
        let (_, life) =
            Credential::acquire(&name, Usage::Initiate, &[KERBEROS], &store)?.inquire()?;
        tracing::info!("logged in as {}, for {} s", self.principal, life.as_secs());
        Ok(Login { cache, renew_at: now + life / 2, expires_at: now + life })
    }
}

impl Login {
    fn tickets(&self) -> Tickets {
        Tickets { name: Some(self.cache.0.clone()), login: Some(Arc::clone(&self.cache)) }
    }
}

impl Drop for MemoryCache {
    fn drop(&mut self) {
        krb5::destroy_cache(&self.0);
    }
}

impl Tickets {
    /// Makes these the default tickets of the calling thread alone, for code that calls the
    /// library by itself. The thread keeps them until it is lent others.
    pub fn lend_to_this_thread(self) -> Result<(), Error> {
        thread_local!(static LENT: Cell<Option<Tickets>> = const { Cell::new(None) });
        let (library, mut minor) = (library()?, 0);
        let name = self.name.as_ref().map_or(std::ptr::null(), |name| name.as_ptr());
        // SAFETY: the library copies the name, null is its default, and the old one is not wanted.
        let major = unsafe { (library.gss_krb5_ccache_name)(&mut minor, name, null_mut()) };
        library.check(major, minor).map(|()| LENT.set(Some(self)))
    }

    fn credential(&self, name: &Name, mechanism: &Oid) -> Result<Credential, Error> {
        let mut store = Vec::from_iter(self.name.as_deref().map(|cache| (c"ccache", cache)));
        if self.login.is_some() {
            // Near a ticket's end the library would try to log in by itself, at every use. An empty
            // keytab stops that before it asks the KDC.
            store.push((c"client_keytab", c"MEMORY:empty"));
        }
        Credential::acquire(name, Usage::Initiate, &[*mechanism], &store)
    }
}
