//! How long things take on a virtual CPU. These are assumptions, which `docs/scaling.md` lists: they
//! decide which cores overlap and which sleep, and the projected rates follow from them.

use crate::cpus::Nanos;

/// Parsing and planning a command, and putting its reply together.
pub const PLAN: Nanos = 150;
/// From one reading of the engine's clock to the next: a command, or the start of a part.
pub const RUN: Nanos = 250;
/// Each end of a message.
pub const MESSAGE: Nanos = 200;
/// A system call, and a tick with nothing to do.
pub const TURN: Nanos = 500;
/// The kernel's work for one read from a socket, and for one write.
pub const RECEIVE: Nanos = 2_000;
pub const SEND: Nanos = 6_000;
/// A write to an eventfd.
pub const RING_BELL: Nanos = 1_500;
/// From there until a sleeping thread runs.
pub const WAKE: Nanos = 10_000;
/// From a reply to that client's next request: between this, and twice this.
pub const ROUND_TRIP: Nanos = 50_000;
/// One write to the AOF, and each KiB of it.
pub const APPEND: Nanos = 5_000;
pub const APPEND_KIB: Nanos = 500;

/// How long the sequencer's mutex is held for so many instructions, at 2.5 a nanosecond. The clock
/// is read, and two cache lines come from other cores in turn: the mutex's, and the stamps'.
pub fn under_mutex(instructions: f64) -> f64 {
    const READ_CLOCK: f64 = 25.0;
    const MOVE_LINE: f64 = 100.0;
    instructions / 2.5 + READ_CLOCK + 2.0 * MOVE_LINE
}
