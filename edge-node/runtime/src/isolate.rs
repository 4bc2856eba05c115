//! An isolate that can share its thread with others.
//!
//! V8 keeps a stack of entered isolates for each thread. The `v8` crate enters one when it is made
//! and exits it when it is dropped, which allows only nested lifetimes. Ours is entered only while in use.

#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use deno_core::error::CoreError;
use deno_core::{ExtensionFileSource, JsRuntime, RuntimeOptions};

use crate::loader::NoImports;

static SNAPSHOT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/snapshot.bin"));
static LAZY_MODULES: &[ExtensionFileSource] = include!(concat!(env!("OUT_DIR"), "/lazy_modules.rs"));

pub struct Isolate(JsRuntime);

/// An isolate in use. It must not be held across an `await`, where another could be entered.
pub struct Entered<'a>(&'a mut JsRuntime);

impl Isolate {
    pub fn new() -> Result<Self, CoreError> {
        let mut runtime = JsRuntime::try_new(RuntimeOptions {
            startup_snapshot: Some(SNAPSHOT),
            skip_op_registration: true,
            extensions: edge_workers_api::extensions(LAZY_MODULES),
            module_loader: Some(Rc::new(NoImports)),
            ..Default::default()
        })?;
        // SAFETY: a new isolate is the thread's current one, and no scope is open in it.
        unsafe { runtime.v8_isolate().exit() };
        let mut isolate = Self(runtime);
        // These lead to every op. deno_core looks for them as it starts, so the snapshot must keep them.
        isolate.enter().execute_script("ext:workers/seal", "delete globalThis.Deno; delete globalThis.__bootstrap;")?;
        Ok(isolate)
    }

    pub fn enter(&mut self) -> Entered<'_> {
        // SAFETY: a JsRuntime never leaves its thread, and dropping `Entered` exits it again.
        unsafe { self.0.v8_isolate().enter() };
        Entered(&mut self.0)
    }
}

impl Drop for Isolate {
    fn drop(&mut self) {
        // SAFETY: the runtime is dropped next, and exits the isolate as it disposes of it.
        unsafe { self.0.v8_isolate().enter() };
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        // SAFETY: guards live only within synchronous calls, so they are dropped in reverse order.
        unsafe { self.0.v8_isolate().exit() };
    }
}

impl Deref for Entered<'_> {
    type Target = JsRuntime;

    fn deref(&self) -> &JsRuntime {
        self.0
    }
}

impl DerefMut for Entered<'_> {
    fn deref_mut(&mut self) -> &mut JsRuntime {
        self.0
    }
}
