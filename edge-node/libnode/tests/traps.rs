//! What kills the process if V8 runs with deno_core's own flags, or is of another branch.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use deno_core::{JsRuntime, OpState, RuntimeOptions, op2, v8};

const MIB: usize = 1 << 20;

/// If a trap comes back, this process must die before it takes the machine's memory.
/// The limit is on data, since V8 reserves far more address space than it uses.
fn capped_runtime(options: RuntimeOptions) -> JsRuntime {
    let limit = libc::rlimit { rlim_cur: 2048 * MIB as u64, rlim_max: 2048 * MIB as u64 };
    // SAFETY: the pointer is to a live `rlimit`.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) }, 0);
    edge_libnode::check_version().unwrap();
    JsRuntime::new(options)
}

#[op2(fast)]
fn op_count_bytes(state: &mut OpState, #[buffer] bytes: &mut [u8]) {
    *state.borrow_mut::<usize>() += bytes.len();
}

deno_core::extension!(counter, ops = [op_count_bytes], state = |state| state.put(0_usize));

#[test]
fn a_hot_loop_can_pass_small_typed_arrays_to_rust() {
    let mut runtime = capped_runtime(RuntimeOptions { extensions: vec![counter::init()], ..Default::default() });
    let script = "const count = Deno.core.ops.op_count_bytes;
                  for (let i = 0; i < 500000; i++) count(new Uint8Array(8));";
    runtime.execute_script("small.js", script).unwrap();
    assert_eq!(*runtime.op_state().borrow().borrow::<usize>(), 8 * 500_000);
}

#[test]
fn an_optimised_loop_that_allocates_can_be_terminated() {
    static WARNINGS: AtomicUsize = AtomicUsize::new(0);
    let create_params = Some(v8::CreateParams::default().heap_limits(0, 128 * MIB));
    let mut runtime = capped_runtime(RuntimeOptions { create_params, ..Default::default() });
    let isolate = runtime.v8_isolate().thread_safe_handle();
    runtime.add_near_heap_limit_callback(move |limit, _| {
        WARNINGS.fetch_add(1, Ordering::Relaxed);
        isolate.terminate_execution();
        limit + 64 * MIB
    });
    let error = runtime.execute_script("loop.js", "let a=[];for(;;)a.push({x:new Array(100).fill(1)})").unwrap_err();
    assert!(error.to_string().contains("terminated"), "{error}");
    assert!(WARNINGS.load(Ordering::Relaxed) <= 2, "the loop ran on after it was terminated");
}

#[test]
fn another_branch_is_refused() {
    edge_libnode::check("14.6.202.1-node.3").unwrap();
    for other in ["14.6.2020.1", "14.7.202.1", "13.6.233.10-node.28"] {
        let message = edge_libnode::check(other).unwrap_err().to_string();
        assert!(message.contains(other) && message.contains("needs 14.6.202"), "{message}");
    }
}
