//! What two sides share once they have authenticated.

use std::ffi::c_int;
use std::ptr::null_mut;

use crate::Error;
use crate::handles::Buffer;
use crate::library::{Handle, Input, Library};

/// Signs or encrypts messages for the peer, and checks the peer's. Neither blocks.
pub struct Context {
    library: &'static Library,
    pub(crate) handle: Handle,
}

// SAFETY: a context may move between threads, and `&mut self` keeps its calls from overlapping.
unsafe impl Send for Context {}

impl Context {
    pub(crate) fn new(library: &'static Library) -> Self {
        Self { library, handle: null_mut() }
    }

    /// Signs `plain`, and encrypts it too if `encrypt` is set.
    pub fn wrap(&mut self, plain: &[u8], encrypt: bool) -> Result<Vec<u8>, Error> {
        let (library, input) = (self.library, Input::new(plain));
        let (mut output, mut encrypted, mut minor) = (Buffer::new(library), 0, 0);
        // SAFETY: the context is live and ours alone, and the other pointers are to live locals.
        let major = unsafe {
            (library.gss_wrap)(
                &mut minor,
                self.handle,
                c_int::from(encrypt),
                0,
                &input,
                &mut encrypted,
                &mut output.raw,
            )
        };
        library.check(major, minor)?;
        if encrypt && encrypted == 0 {
            return Err(Error::new("this Kerberos context cannot encrypt"));
        }
        Ok(output.bytes().to_vec())
    }

    /// The peer's message, and whether it came encrypted. One that is repeated or out of order is
    /// an error too.
    pub fn unwrap(&mut self, mut wrapped: Vec<u8>) -> Result<(Vec<u8>, bool), Error> {
        let (library, input) = (self.library, Input::scratch(&mut wrapped));
        let (mut output, mut encrypted, mut minor) = (Buffer::new(library), 0, 0);
        // SAFETY: as in `wrap`; the quality of protection may be left out.
        let major = unsafe {
            (library.gss_unwrap)(
                &mut minor,
                self.handle,
                &input,
                &mut output.raw,
                &mut encrypted,
                null_mut(),
            )
        };
        library.check(major, minor)?;
        Ok((output.bytes().to_vec(), encrypted != 0))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: only this value owns the context, and no closing token is asked for.
            unsafe { (self.library.gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
        }
    }
}
