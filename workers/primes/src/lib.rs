//! The sieve of Eratosthenes, for a Worker to call. With no `std` and no allocator, the module imports nothing.

#![no_std]

/// Counts the primes below `limit`, with the `limit` bytes at `scratch` to work in.
///
/// Only numbers cross into Wasm, so a buffer travels as its offset in the module's memory.
///
/// # Safety
///
/// Nothing else may use those bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn count_primes(scratch: *mut u8, limit: usize) -> usize {
    // SAFETY: the caller has set the bytes aside, and any byte is a valid `u8`.
    let crossed_out = unsafe { core::slice::from_raw_parts_mut(scratch, limit) };
    crossed_out.fill(0);
    let mut count = 0;
    for number in 2..limit {
        if crossed_out[number] == 0 {
            count += 1;
            for multiple in (number.saturating_mul(number)..limit).step_by(number) {
                crossed_out[multiple] = 1;
            }
        }
    }
    count
}

/// A trap reaches JavaScript as a `WebAssembly.RuntimeError`.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
