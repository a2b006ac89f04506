//! Virtual CPUs. Each runs one coroutine and has a clock of its own, and the one whose clock is
//! furthest behind runs next. So they overlap as real ones would, and a run is repeatable.

#![expect(unsafe_code, reason = "the engine calls back with no way to pass the yielder")]

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::ManuallyDrop;
use std::ptr;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

/// Virtual time, or a length of it.
pub type Nanos = u64;

/// When each CPU that is not running goes on.
#[derive(Default)]
struct Agenda {
    due: Vec<Nanos>,
    /// An entry is stale if its time is not that in `due`.
    queue: BinaryHeap<Reverse<(Nanos, usize)>>,
}

impl Agenda {
    fn bring_forward(&mut self, cpu: usize, at: Nanos) {
        if at < self.due[cpu] {
            self.due[cpu] = at;
            self.queue.push(Reverse((at, cpu)));
        }
    }

    fn first(&mut self) -> Option<(Nanos, usize)> {
        loop {
            let Reverse((at, cpu)) = *self.queue.peek()?;
            if self.due[cpu] == at {
                return Some((at, cpu));
            }
            self.queue.pop();
        }
    }
}

thread_local! {
    /// The running CPU's clock.
    static NOW: Cell<Nanos> = const { Cell::new(0) };
    /// When the first of the others goes on.
    static HORIZON: Cell<Nanos> = const { Cell::new(Nanos::MAX) };
    static AGENDA: RefCell<Agenda> = RefCell::default();
    /// That of the running coroutine, or null.
    static YIELDER: Cell<*const Yielder<(), Nanos>> = const { Cell::new(ptr::null()) };
}

#[inline]
pub fn now() -> Nanos {
    NOW.get()
}

/// Moves the running CPU's clock on, and returns whether another is now due first.
#[inline]
pub fn spend(time: Nanos) -> bool {
    NOW.set(now() + time);
    now() > HORIZON.get()
}

/// Lets the others catch up. No lock may be held.
pub fn give_way() {
    let until = now();
    // One that is woken meanwhile is still busy.
    while now() < until || now() > HORIZON.get() {
        wait_until(until);
    }
}

/// Stops the running CPU until `due`, or until it is woken.
pub fn wait_until(due: Nanos) {
    let yielder = YIELDER.replace(ptr::null());
    // SAFETY: it is not null only while its coroutine runs, on whose stack it lives.
    unsafe { yielder.as_ref() }.expect("a CPU is running").suspend(due);
    YIELDER.set(yielder);
}

/// Has a CPU that waits go on no later than `at`.
pub fn wake(cpu: usize, at: Nanos) {
    AGENDA.with_borrow_mut(|agenda| agenda.bring_forward(cpu, at));
    HORIZON.set(at.min(HORIZON.get()));
}

/// Their coroutines never end, so they are never dropped.
#[derive(Default)]
pub struct Cpus(Vec<ManuallyDrop<Coroutine<(), Nanos, ()>>>);

impl Cpus {
    /// CPUs are numbered in the order in which they are added.
    pub fn add(&mut self, work: impl FnOnce() + 'static) -> std::io::Result<()> {
        let stack = DefaultStack::new(slotwise_engine::STACK_SIZE)?;
        self.0.push(ManuallyDrop::new(Coroutine::with_stack(stack, |yielder, ()| {
            YIELDER.set(yielder);
            work();
            unreachable!("a CPU's work has no end");
        })));
        AGENDA.with_borrow_mut(|agenda| agenda.due.push(Nanos::MAX));
        wake(self.0.len() - 1, now());
        Ok(())
    }

    /// Runs the next CPU for a while. Returns false if all wait for ever.
    pub fn step(&mut self) -> bool {
        let Some((at, cpu)) = AGENDA.with_borrow_mut(Agenda::first) else { return false };
        NOW.set(at);
        AGENDA.with_borrow_mut(|agenda| {
            agenda.due[cpu] = Nanos::MAX;
            HORIZON.set(agenda.first().map_or(Nanos::MAX, |(at, _)| at));
        });
        let next = self.0[cpu].resume(()).as_yield().expect("it never ends");
        wake(cpu, next);
        true
    }
}
