//! Tells callgrind what to count. Outside it, and on other processors than x86-64, nothing happens.

#![expect(unsafe_code, reason = "a request to Valgrind is a sequence of instructions")]

/// The requests of `valgrind/callgrind.h`.
const BASE: usize = (b'C' as usize) << 24 | (b'T' as usize) << 16;
const TOGGLE_COLLECT: usize = BASE + 2;
const START_INSTRUMENTATION: usize = BASE + 4;
const STOP_INSTRUMENTATION: usize = BASE + 5;

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn request(words: &'static [usize; 6]) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the rotations add up to two full turns and the exchange is of one register with
    // itself, so only the flags change. Valgrind reads the six words, and answers in rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, rbx",
            in("rax") words.as_ptr(),
            out("rdx") _,
            options(nostack),
        );
    }
}

/// Runs `work` with counting switched: on if it was off, and off if it was on.
#[inline(always)]
pub fn toggled<R>(work: impl FnOnce() -> R) -> R {
    request(&[TOGGLE_COLLECT, 0, 0, 0, 0, 0]);
    let result = work();
    request(&[TOGGLE_COLLECT, 0, 0, 0, 0, 0]);
    result
}

/// Runs the only stretch in which anything is counted.
pub fn instrumented<R>(work: impl FnOnce() -> R) -> R {
    request(&[START_INSTRUMENTATION, 0, 0, 0, 0, 0]);
    let result = work();
    request(&[STOP_INSTRUMENTATION, 0, 0, 0, 0, 0]);
    result
}
