//! The side of a service, which checks tickets with the keys of its keytab.

use std::ffi::CString;
use std::io::Read;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use crate::handles::{Buffer, Credential, Name, Usage, file_name};
use crate::library::{
    CONTINUE_NEEDED, Input, KERBEROS, KERBEROS_ON_WINDOWS, Oid, SERVICE_NAME, SPNEGO, library,
};
use crate::{Context, Error, Lane};

const ANONYMOUS_FLAG: u32 = 64;
/// The first byte of every keytab.
const KEYTAB_MAGIC: u8 = 5;

/// Apart from the initiators' lane, so that a KDC that is away holds up no caller.
static ACCEPTING: Lane = Lane::new("kerberos-accept", 4);

/// Reads its keytab for each caller, so new keys count as soon as they are in the file.
#[derive(Clone, Debug)]
pub struct Acceptor(Arc<Keys>);

#[derive(Debug)]
struct Keys {
    /// `None` is every `HTTP/` entry.
    principal: Option<String>,
    keytab: CString,
    takes_spnego: bool,
}

/// A caller whose ticket is good.
pub struct Accepted {
    /// The caller's full principal.
    pub client: String,
    /// Our proof for the caller. It is empty if they asked for none.
    pub reply: Vec<u8>,
    /// For the messages that follow.
    pub context: Context,
}

impl Acceptor {
    /// Takes tickets for `principal`. Fails unless the keytab can be read and holds its keys.
    pub fn new(principal: &str, keytab: &Path) -> Result<Self, Error> {
        Self::checked(Some(principal), keytab, false)
    }

    /// The same, with tokens that may be inside SPNEGO. `None` is every `HTTP/` entry of the keytab.
    pub fn for_http(principal: Option<&str>, keytab: &Path) -> Result<Self, Error> {
        Self::checked(principal, keytab, true)
    }

    /// Checks a caller's first token, which with Kerberos is also the last.
    pub async fn accept(&self, token: Vec<u8>) -> Result<Accepted, Error> {
        let keys = Arc::clone(&self.0);
        ACCEPTING.run(move || keys.accept(token)).await?
    }

    fn checked(principal: Option<&str>, keytab: &Path, takes_spnego: bool) -> Result<Self, Error> {
        library()?;
        check_file(keytab)
            .map_err(|error| Error::new(format!("cannot read {keytab:?}: {error}")))?;
        let keys = Keys {
            principal: principal.map(str::to_owned),
            keytab: file_name(keytab)?,
            takes_spnego,
        };
        let wanted = principal.unwrap_or("HTTP/*");
        keys.credential(&[KERBEROS])
            .map_err(|error| error.during(format_args!("{keytab:?} has no key for {wanted}")))?;
        Ok(Self(Arc::new(keys)))
    }
}

impl Keys {
    fn credential(&self, mechanisms: &[Oid]) -> Result<Credential, Error> {
        let name = match &self.principal {
            Some(principal) => Name::principal(library()?, principal)?,
            None => Name::import(library()?, "HTTP", &SERVICE_NAME)?,
        };
        Credential::acquire(&name, Usage::Accept, mechanisms, &[(c"keytab", &self.keytab)])
    }

    fn accept(&self, mut token: Vec<u8>) -> Result<Accepted, Error> {
        let library = library()?;
        let credential = match self.takes_spnego {
            true => self.credential(&[KERBEROS, SPNEGO])?,
            false => self.credential(&[KERBEROS])?,
        };
        let (mut context, mut client) = (Context::new(library), Name::none(library));
        let (input, mut reply) = (Input::scratch(&mut token), Buffer::new(library));
        let (mut mechanism, mut flags, mut minor) = (null(), 0, 0);
        // SAFETY: the credential is live, and the other pointers are to live locals. Channel
        // bindings, the lifetime and delegated credentials may be left out.
        let major = unsafe {
            (library.gss_accept_sec_context)(
                &mut minor,
                &mut context.handle,
                credential.handle,
                &input,
                null_mut(),
                &mut client.handle,
                &mut mechanism,
                &mut reply.raw,
                &mut flags,
                null_mut(),
                null_mut(),
            )
        };
        if major != CONTINUE_NEEDED {
            library.check(major, minor)?;
        }
        // SAFETY: it is null, or an identifier that lives at least as long as the context.
        let mechanism = unsafe { mechanism.as_ref() }.map(Oid::bytes);
        // SPNEGO would also take any other mechanism that is installed, such as NTLM.
        let is_kerberos =
            [&KERBEROS, &KERBEROS_ON_WINDOWS].iter().any(|oid| Some(oid.bytes()) == mechanism);
        if major == CONTINUE_NEEDED || !is_kerberos {
            return Err(Error::new("the token holds no Kerberos ticket"));
        }
        if flags & ANONYMOUS_FLAG != 0 {
            return Err(Error::new("the ticket is anonymous"));
        }
        Ok(Accepted { client: client.text()?, reply: reply.bytes().to_vec(), context })
    }
}

/// The library has one message for a file that is missing, forbidden or of another kind.
fn check_file(keytab: &Path) -> std::io::Result<()> {
    let mut first = [0];
    if keytab.metadata()?.is_file() {
        let _ = std::fs::File::open(keytab)?.read(&mut first)?;
    }
    match first {
        [KEYTAB_MAGIC] => Ok(()),
        _ => Err(std::io::Error::other("it is not a keytab")),
    }
}
