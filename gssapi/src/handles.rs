//! The library's buffers, names and credentials, each released when it is dropped.

use std::ffi::{CStr, CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::Duration;

use crate::Error;
use crate::library::{
    COMPLETE, Handle, Input, KeyValue, KeyValueSet, Library, Oid, OidSet, PRINCIPAL_NAME, RawBuffer,
};

/// The minor codes for a KDC that does not answer, cannot be found, or is too busy.
const KDC_AWAY: [i32; 3] = [-1765328228, -1765328164, -1765328355];
const MAJOR_CODE: c_int = 1;
const MINOR_CODE: c_int = 2;
const INDEFINITE: u32 = u32::MAX;

pub struct Buffer {
    library: &'static Library,
    pub raw: RawBuffer,
}

pub struct Name {
    library: &'static Library,
    pub handle: Handle,
}

pub struct Credential {
    library: &'static Library,
    pub handle: Handle,
}

#[derive(Clone, Copy)]
pub enum Usage {
    Initiate = 1,
    Accept = 2,
}

impl Library {
    /// The error for a status. Its details are kept by thread, so this must follow the call.
    pub fn check(&'static self, major: u32, minor: u32) -> Result<(), Error> {
        if major == COMPLETE {
            return Ok(());
        }
        let detail = (minor != 0).then(|| self.describe(minor, MINOR_CODE));
        let detail = detail.filter(|text| !matches!(text.as_str(), "" | "Success"));
        let message = detail.unwrap_or_else(|| self.describe(major, MAJOR_CODE));
        Err(Error { message, is_passing: KDC_AWAY.contains(&minor.cast_signed()) })
    }

    fn describe(&'static self, code: u32, kind: c_int) -> String {
        let mut text = Buffer::new(self);
        // SAFETY: each pointer is to a live local, and the mechanism may be null.
        unsafe { (self.gss_display_status)(&mut 0, code, kind, null(), &mut 0, &mut text.raw) };
        String::from_utf8_lossy(text.bytes()).trim_end_matches('\0').to_owned()
    }
}

impl Buffer {
    pub fn new(library: &'static Library) -> Self {
        Self { library, raw: RawBuffer { length: 0, value: null_mut() } }
    }

    pub fn bytes(&self) -> &[u8] {
        if self.raw.value.is_null() {
            return &[];
        }
        // SAFETY: the library has put `length` bytes there, which stay until the drop.
        unsafe { std::slice::from_raw_parts(self.raw.value, self.raw.length) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the buffer is empty, or the library's and not yet released.
        unsafe { (self.library.gss_release_buffer)(&mut 0, &mut self.raw) };
    }
}

impl Name {
    /// No name, or the place for one that the library gives.
    pub fn none(library: &'static Library) -> Self {
        Self { library, handle: null_mut() }
    }

    pub fn principal(library: &'static Library, text: &str) -> Result<Self, Error> {
        Self::import(library, text, &PRINCIPAL_NAME)
    }

    pub fn import(library: &'static Library, text: &str, kind: &Oid) -> Result<Self, Error> {
        // The library would read up to a NUL, and take the name for another.
        let text = c_string(text)?;
        let (mut name, mut minor) = (Self::none(library), 0);
        let input = Input::new(text.as_bytes());
        // SAFETY: each pointer is to a live local, and the library copies the input.
        let major =
            unsafe { (library.gss_import_name)(&mut minor, &input, kind, &mut name.handle) };
        library.check(major, minor).map(|()| name)
    }

    pub fn text(&self) -> Result<String, Error> {
        let (library, mut minor) = (self.library, 0);
        let mut text = Buffer::new(library);
        // SAFETY: the name is live or null, which the library refuses; the type may be left out.
        let major = unsafe {
            (library.gss_display_name)(&mut minor, self.handle, &mut text.raw, null_mut())
        };
        library.check(major, minor)?;
        String::from_utf8(text.bytes().to_vec())
            .map_err(|_| Error::new("the principal's name is not UTF-8"))
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        // SAFETY: the handle is null, or a name that only this value owns.
        unsafe { (self.library.gss_release_name)(&mut 0, &mut self.handle) };
    }
}

impl Credential {
    /// `store` says where keys and tickets are, by MIT's keys such as `keytab` and `ccache`.
    pub fn acquire(
        name: &Name,
        usage: Usage,
        mechanisms: &[Oid],
        store: &[(&CStr, &CStr)],
    ) -> Result<Self, Error> {
        let library = name.library;
        let pair =
            |(key, value): &(&CStr, &CStr)| KeyValue { key: key.as_ptr(), value: value.as_ptr() };
        let pairs: Vec<_> = store.iter().map(pair).collect();
        let store = KeyValueSet { count: pairs.len() as u32, elements: pairs.as_ptr() };
        let mechanisms = OidSet { count: mechanisms.len(), elements: mechanisms.as_ptr() };
        let (mut credential, mut minor) = (Self { library, handle: null_mut() }, 0);
        // SAFETY: the sets and what they point to outlive the call, which keeps none of them. The
        // name, the store and the last two results may be null.
        let major = unsafe {
            (library.gss_acquire_cred_from)(
                &mut minor,
                name.handle,
                INDEFINITE,
                &mechanisms,
                usage as c_int,
                if pairs.is_empty() { null() } else { &store },
                &mut credential.handle,
                null_mut(),
                null_mut(),
            )
        };
        library.check(major, minor).map(|()| credential)
    }

    /// Whose it is, and for how much longer it is valid.
    pub fn inquire(&self) -> Result<(String, Duration), Error> {
        let library = self.library;
        let (mut name, mut seconds, mut minor) = (Name::none(library), 0, 0);
        // SAFETY: the credential is live, and the results that are not wanted may be null.
        let major = unsafe {
            (library.gss_inquire_cred)(
                &mut minor,
                self.handle,
                &mut name.handle,
                &mut seconds,
                null_mut(),
                null_mut(),
            )
        };
        library.check(major, minor)?;
        Ok((name.text()?, Duration::from_secs(seconds.into())))
    }
}

impl Drop for Credential {
    fn drop(&mut self) {
        // SAFETY: the handle is null, or a credential that only this value owns.
        unsafe { (self.library.gss_release_cred)(&mut 0, &mut self.handle) };
    }
}

pub fn c_string(text: impl Into<Vec<u8>>) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::new("a name may not hold a NUL"))
}

/// A keytab or a ticket cache. Without the prefix, a colon in the path would start another kind.
pub fn file_name(path: &Path) -> Result<CString, Error> {
    c_string([b"FILE:", path.as_os_str().as_bytes()].concat())
}
