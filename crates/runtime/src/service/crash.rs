//! Logs a report on a panic or a fatal signal, and then lets the process die as it would have.
//!
//! The report allocates, which a signal handler cannot count on. So the plain facts go first, a
//! second fault ends the process at once, and an alarm ends it if the report hangs.

#![expect(unsafe_code, reason = "signal handlers are set up through the C library")]

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, IoSlice, Write};
use std::panic::{self, PanicHookInfo};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{mem, process, ptr, thread};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, c_int};
use slotwise_config::Settings;
use slotwise_engine::{Core, VERSION};

const FATAL: [c_int; 5] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT];
/// Finding the names in a backtrace takes far more stack than Rust gives a signal handler.
const SIGNAL_STACK_BYTES: usize = 1 << 20;
const MAX_REPORT_SECONDS: u32 = 20;
/// A stack that has overflowed has thousands of frames.
const MAX_BACKTRACE_LINES: usize = 200;

static IS_REPORTING_ON: AtomicBool = AtomicBool::new(true);
static HIDES_USER_DATA: AtomicBool = AtomicBool::new(false);
static HAS_CRASHED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_REPORTER: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn install() {
    panic::set_hook(Box::new(on_panic));
    FATAL.into_iter().for_each(|signal| handle(signal, libc::SA_ONSTACK));
}

pub(super) fn adopt(settings: &Settings) {
    IS_REPORTING_ON.store(settings.crash_log_enabled, Relaxed);
    HIDES_USER_DATA.store(settings.hide_user_data_from_log, Relaxed);
}

/// Gives the calling thread, which never ends, the room to report even that its stack overflowed.
pub(crate) fn guard_stack() {
    let (access, kind) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK,
    );
    // SAFETY: the mapping is new, is used for nothing else, and is never unmapped.
    unsafe {
        let ss_sp = libc::mmap(ptr::null_mut(), SIGNAL_STACK_BYTES, access, kind, -1, 0);
        if ss_sp != libc::MAP_FAILED {
            let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: SIGNAL_STACK_BYTES };
            libc::sigaltstack(&stack, ptr::null_mut());
        }
    }
}

/// For DEBUG SEGFAULT.
pub(crate) fn segfault() {
    // SAFETY: raising a signal touches no memory.
    unsafe { libc::raise(SIGSEGV) };
}

fn handle(signal: c_int, flags: c_int) {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature for these flags.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (on_signal as extern "C" fn(c_int) as usize, flags);
        libc::sigaction(signal, &action, ptr::null_mut());
    }
}

fn is_on_small_stack() -> bool {
    let mut stack = libc::stack_t { ss_sp: ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: it only writes to `stack`.
    unsafe { libc::sigaltstack(ptr::null(), &mut stack) };
    stack.ss_flags & libc::SS_ONSTACK != 0 && stack.ss_size < SIGNAL_STACK_BYTES
}

extern "C" fn on_signal(signal: c_int) {
    if is_on_small_stack() {
        // It comes again, on the thread's own stack.
        handle(signal, 0);
    } else {
        let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
        // This much gets out even if the thread was stopped inside the allocator or the log.
        let words =
            ["slotwise: ", name, " in ", Core::running_command().unwrap_or("no command"), "\n"];
        let _ = rustix::io::writev(io::stderr(), &words.map(|word| IoSlice::new(word.as_bytes())));
        report(&name);
        // SAFETY: the default action needs nothing of this program.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // SAFETY: the signal is blocked until this handler returns.
    unsafe { libc::raise(signal) };
}

fn on_panic(panic: &PanicHookInfo<'_>) {
    // A message that is not a literal may quote a key or a value.
    let is_shown = panic.payload().is::<&'static str>() || !HIDES_USER_DATA.load(Relaxed);
    let message = panic.payload_as_str().filter(|_| is_shown).unwrap_or("*redacted*");
    let place = panic.location().map(ToString::to_string).unwrap_or_default();
    let _ = writeln!(io::stderr(), "slotwise: panicked at {place}: {message}");
    report(&format_args!("a panic at {place}: {message}"));
    // Unwinding would end only this thread, and leave the others waiting for it.
    process::abort();
}

fn report(cause: &dyn Display) {
    if IS_REPORTER.replace(true) || !IS_REPORTING_ON.load(Relaxed) {
        return;
    }
    // The first thread to crash ends the process.
    if HAS_CRASHED.swap(true, Relaxed) {
        loop {
            thread::park();
        }
    }
    // SAFETY: setting an alarm touches no memory.
    unsafe { libc::alarm(MAX_REPORT_SECONDS) };
    log::error!("slotwise {VERSION} crashed, by {cause}");
    log::error!("Thread: {}", thread::current().name().unwrap_or("unnamed"));
    match Core::held_shards() {
        Some((first, 1)) => log::error!("Shard: {}", first.index()),
        Some((first, count)) => log::error!("Shard: {} and {} more", first.index(), count - 1),
        None => log::error!("Shard: none"),
    }
    log::error!("Command: {}", Core::running_command().unwrap_or("none"));
    log::error!("Backtrace:");
    let backtrace = Backtrace::force_capture().to_string();
    backtrace.lines().take(MAX_BACKTRACE_LINES).for_each(|line| log::error!("{line}"));
    log::error!("End of the crash report");
}
