//! What GSSAPI has no call for: the realms of `krb5.conf`, and the end of a memory cache.

use std::ffi::CStr;
use std::ptr::null_mut;

use crate::Error;
use crate::handles::c_string;
use crate::library::{Handle, Library, library};

struct Krb5 {
    library: &'static Library,
    context: Handle,
}

/// The `default_realm` of `krb5.conf`.
pub fn default_realm() -> Result<String, Error> {
    let (krb5, mut realm) = (Krb5::new()?, null_mut());
    // SAFETY: the context is live. On success the realm is a C string, which is copied and then
    // freed once.
    unsafe {
        if (krb5.library.krb5_get_default_realm)(krb5.context, &mut realm) != 0 {
            return Err(Error::new("krb5.conf names no default_realm (see KRB5_CONFIG)"));
        }
        let text = CStr::from_ptr(realm).to_string_lossy().into_owned();
        (krb5.library.krb5_free_default_realm)(krb5.context, realm);
        Ok(text)
    }
}

/// The realm that `[domain_realm]` of `krb5.conf` gives a host, if any. It may ask DNS.
pub fn realm_of_host(host: &str) -> Option<String> {
    let (krb5, host, mut realms) = (Krb5::new().ok()?, c_string(host).ok()?, null_mut());
    // SAFETY: the context and the host are live. On success the list is of C strings and ends in
    // null; its first is copied, and then the list is freed once.
    unsafe {
        if (krb5.library.krb5_get_host_realm)(krb5.context, host.as_ptr(), &mut realms) != 0 {
            return None;
        }
        let first = (!(*realms).is_null()).then(|| CStr::from_ptr(*realms));
        let first = first.map(|realm| realm.to_string_lossy().into_owned());
        (krb5.library.krb5_free_host_realm)(krb5.context, realms);
        first.filter(|realm| !realm.is_empty())
    }
}

/// A memory cache stays until it is destroyed by name. If that fails, it is only a leak.
pub(crate) fn destroy_cache(name: &CStr) {
    let (Ok(krb5), mut cache) = (Krb5::new(), null_mut()) else {
        return;
    };
    // SAFETY: the context and the name are live, and destroying also closes the handle.
    unsafe {
        if (krb5.library.krb5_cc_resolve)(krb5.context, name.as_ptr(), &mut cache) == 0 {
            (krb5.library.krb5_cc_destroy)(krb5.context, cache);
        }
    }
}

impl Krb5 {
    fn new() -> Result<Self, Error> {
        let (library, mut context) = (library()?, null_mut());
        // SAFETY: the pointer is to a live local.
        match unsafe { (library.krb5_init_context)(&mut context) } {
            0 => Ok(Self { library, context }),
            code => {
                Err(Error::new(format!("krb5.conf is not valid (error {code}; see KRB5_CONFIG)")))
            }
        }
    }
}

impl Drop for Krb5 {
    fn drop(&mut self) {
        // SAFETY: only this value owns the context.
        unsafe { (self.library.krb5_free_context)(self.context) };
    }
}
