//! The library's functions and types: RFC 2744, MIT's extensions, and a few calls of libkrb5.

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;

use crate::Error;

const FILE: &str = "libgssapi_krb5.so.2";

/// An opaque object of the library's.
pub type Handle = *mut c_void;

pub const COMPLETE: u32 = 0;
pub const CONTINUE_NEEDED: u32 = 1;

pub static KERBEROS: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
/// Kerberos, as Windows clients name it inside SPNEGO.
pub static KERBEROS_ON_WINDOWS: Oid = Oid::new(b"\x2a\x86\x48\x82\xf7\x12\x01\x02\x02");
pub static SPNEGO: Oid = Oid::new(b"\x2b\x06\x01\x05\x05\x02");
pub static PRINCIPAL_NAME: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");
pub static SERVICE_NAME: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04");

/// A `gss_buffer_desc` that borrows our bytes.
#[repr(C)]
pub struct Input<'a> {
    length: usize,
    value: *const u8,
    bytes: PhantomData<&'a [u8]>,
}

/// A `gss_buffer_desc` that the library fills.
#[repr(C)]
pub struct RawBuffer {
    pub length: usize,
    pub value: *mut u8,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Oid {
    length: u32,
    elements: *const u8,
}

#[repr(C)]
pub struct OidSet {
    pub count: usize,
    pub elements: *const Oid,
}

#[repr(C)]
pub struct KeyValue {
    pub key: *const c_char,
    pub value: *const c_char,
}

#[repr(C)]
pub struct KeyValueSet {
    pub count: u32,
    pub elements: *const KeyValue,
}

// SAFETY: an `Oid` points to bytes that never change and are never freed.
unsafe impl Sync for Oid {}

impl Oid {
    const fn new(bytes: &'static [u8]) -> Self {
        Self { length: bytes.len() as u32, elements: bytes.as_ptr() }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: ours are made from a static slice, and the library's are as valid.
        unsafe { std::slice::from_raw_parts(self.elements, self.length as usize) }
    }
}

impl<'a> Input<'a> {
    /// For what the library only reads.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { length: bytes.len(), value: bytes.as_ptr(), bytes: PhantomData }
    }

    /// For a peer's token, which some releases rearrange in place.
    pub fn scratch(bytes: &'a mut [u8]) -> Self {
        Self { length: bytes.len(), value: bytes.as_mut_ptr(), bytes: PhantomData }
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Library {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _loaded: libloading::Library,
        }

        fn open() -> Result<Library, libloading::Error> {
            // SAFETY: the library's initialisers ask nothing of the caller. Each type is that of
            // the function's prototype, and the pointers live no longer than `_loaded`.
            unsafe {
                let loaded = libloading::Library::new(FILE)?;
                Ok(Library { $($name: *loaded.get(stringify!($name))?,)* _loaded: loaded })
            }
        }
    };
}

functions! {
    gss_import_name(*mut u32, *const Input<'_>, *const Oid, *mut Handle) -> u32;
    gss_display_name(*mut u32, Handle, *mut RawBuffer, *mut *const Oid) -> u32;
    gss_release_name(*mut u32, *mut Handle) -> u32;
    gss_release_buffer(*mut u32, *mut RawBuffer) -> u32;
    gss_display_status(*mut u32, u32, c_int, *const Oid, *mut u32, *mut RawBuffer) -> u32;
    gss_acquire_cred_from(
        *mut u32, Handle, u32, *const OidSet, c_int, *const KeyValueSet, *mut Handle, *mut Handle,
        *mut u32
    ) -> u32;
    gss_inquire_cred(*mut u32, Handle, *mut Handle, *mut u32, *mut c_int, *mut Handle) -> u32;
    gss_release_cred(*mut u32, *mut Handle) -> u32;
    gss_accept_sec_context(
        *mut u32, *mut Handle, Handle, *const Input<'_>, Handle, *mut Handle, *mut *const Oid,
        *mut RawBuffer, *mut u32, *mut u32, *mut Handle
    ) -> u32;
    gss_init_sec_context(
        *mut u32, Handle, *mut Handle, Handle, *const Oid, u32, u32, Handle, *const Input<'_>,
        *mut *const Oid, *mut RawBuffer, *mut u32, *mut u32
    ) -> u32;
    gss_delete_sec_context(*mut u32, *mut Handle, *mut RawBuffer) -> u32;
    gss_wrap(*mut u32, Handle, c_int, u32, *const Input<'_>, *mut c_int, *mut RawBuffer) -> u32;
    gss_unwrap(*mut u32, Handle, *const Input<'_>, *mut RawBuffer, *mut c_int, *mut u32) -> u32;
    gss_krb5_ccache_name(*mut u32, *const c_char, *mut *const c_char) -> u32;
    krb5_init_context(*mut Handle) -> i32;
    krb5_free_context(Handle);
    krb5_get_default_realm(Handle, *mut *mut c_char) -> i32;
    krb5_free_default_realm(Handle, *mut c_char);
    krb5_get_host_realm(Handle, *const c_char, *mut *mut *mut c_char) -> i32;
    krb5_free_host_realm(Handle, *mut *mut c_char) -> i32;
    krb5_cc_resolve(Handle, *const c_char, *mut Handle) -> i32;
    krb5_cc_destroy(Handle, Handle) -> i32;
}

/// Loaded once, and never unloaded.
pub fn library() -> Result<&'static Library, Error> {
    static LIBRARY: LazyLock<Result<Library, Error>> = LazyLock::new(|| {
        open().map_err(|error| {
            let source = std::error::Error::source(&error);
            let cause = source.map_or_else(|| error.to_string(), ToString::to_string);
            Error::new(format!(
                "cannot load {FILE} ({cause}): install MIT Kerberos's libraries, which are \
                 libgssapi-krb5-2 on Debian and krb5-libs on Red Hat"
            ))
        })
    });
    LIBRARY.as_ref().map_err(Clone::clone)
}
