//! The ops of js/objects/sections.js, which closes the input gate.

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;

use super::calls::own;
use crate::turn;

#[op2(fast)]
pub fn op_section_open(state: &mut OpState, object: u32) -> Result<u32, JsErrorBox> {
    let within = turn::section(state);
    Ok(own(state, object)?.gate.borrow_mut().open(within))
}

/// Marks the code that runs from here on as a section's, and returns the one that it was in.
#[op2(fast)]
pub fn op_section_enter<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    section: u32,
) -> Result<u32, JsErrorBox> {
    let outer = turn::section(state);
    turn::mark_section(scope, turn::current_id(state)?, section);
    Ok(outer)
}

/// Settles when the current section's turn has come.
#[op2]
pub fn op_section_ready<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
) -> Result<v8::Local<'s, v8::Promise>, JsErrorBox> {
    turn::wait(scope, state, async { Ok(turn::Done) })
}

#[op2(fast)]
pub fn op_section_close(state: &mut OpState, object: u32, section: u32) {
    if let Ok(object) = own(state, object) {
        object.gate.borrow_mut().close(section);
        object.progress.changed.notify_one();
    }
}

/// Lets what waits under the mark `guest` into the current section.
#[op2(fast)]
pub fn op_section_invite(state: &mut OpState, object: u32, guest: u32) {
    let section = turn::section(state);
    if let Ok(object) = own(state, object) {
        object.gate.borrow_mut().invite(guest, section);
    }
}
