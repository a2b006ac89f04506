//! The entries that will expire, soonest first: a 4-ary heap in which each entry knows its place.
//!
//! A timer takes 8 bytes, since its time is coarse. It may ring early, when a deadline has moved
//! later: putting off a deadline, which is common, then costs nothing until that moment.

use super::entry::Entries;
use super::slab::Handle;
use crate::UnixMillis;

/// The length of a tick in milliseconds. 2^32 of them last eight years.
const TICK: i64 = 64;
const ARITY: usize = 4;
/// The heap grows by blocks of this many timers, so that it is never copied whole.
const BLOCK: usize = 512;

#[derive(Clone, Copy, Default)]
struct Timer {
    tick: u32,
    entry: Handle,
}

pub(super) struct Timers {
    first_tick: UnixMillis,
    blocks: Vec<Box<[Timer; BLOCK]>>,
    len: usize,
}

impl Timers {
    pub(super) fn new(now: UnixMillis) -> Self {
        Self { first_tick: now, blocks: Vec::new(), len: 0 }
    }

    /// The first tick that starts after `deadline`.
    fn tick_after(&self, deadline: UnixMillis) -> u32 {
        (deadline.since(self.first_tick).div_euclid(TICK) + 1).clamp(0, u32::MAX.into()) as u32
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.len * size_of::<Timer>()
    }

    #[inline]
    fn get(&self, position: usize) -> Timer {
        self.blocks[position / BLOCK][position % BLOCK]
    }

    #[inline]
    fn put(&mut self, position: usize, timer: Timer, entries: &mut Entries) {
        self.blocks[position / BLOCK][position % BLOCK] = timer;
        entries.set_timer_position(timer.entry, position);
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn entry_at(&self, position: usize) -> Handle {
        self.get(position).entry
    }

    /// The timer that rings first, and when.
    pub(super) fn first(&self) -> Option<(UnixMillis, Handle)> {
        let timer = (self.len > 0).then(|| self.get(0)).filter(|timer| timer.tick < u32::MAX)?;
        Some((self.first_tick.plus(i64::from(timer.tick) * TICK), timer.entry))
    }

    pub(super) fn add(&mut self, entry: Handle, due: UnixMillis, entries: &mut Entries) {
        if self.len == self.blocks.len() * BLOCK {
            self.blocks.push(Box::new([Timer::default(); BLOCK]));
        }
        self.len += 1;
        self.settle(self.len - 1, Timer { tick: self.tick_after(due), entry }, entries);
    }

    pub(super) fn remove(&mut self, position: usize, entries: &mut Entries) {
        self.len -= 1;
        if position < self.len {
            self.settle(position, self.get(self.len), entries);
        }
        self.blocks.truncate(self.len / BLOCK + 2);
    }

    /// Notes that a timer's entry has moved.
    pub(super) fn repoint(&mut self, position: usize, entry: Handle) {
        self.blocks[position / BLOCK][position % BLOCK].entry = entry;
    }

    /// Makes a timer ring for `due`, be that sooner or later than before.
    pub(super) fn reset(&mut self, position: usize, due: UnixMillis, entries: &mut Entries) {
        let (timer, tick) = (self.get(position), self.tick_after(due));
        if timer.tick != tick {
            self.settle(position, Timer { tick, ..timer }, entries);
        }
    }

    /// Puts `timer` where it belongs, starting from a hole at `position`.
    fn settle(&mut self, mut position: usize, timer: Timer, entries: &mut Entries) {
        while let Some(parent) = position.checked_sub(1).map(|before| before / ARITY)
            && self.get(parent).tick > timer.tick
        {
            self.put(position, self.get(parent), entries);
            position = parent;
        }
        loop {
            let children = position * ARITY + 1..(position * ARITY + 1 + ARITY).min(self.len);
            match children.min_by_key(|child| self.get(*child).tick) {
                Some(child) if self.get(child).tick < timer.tick => {
                    self.put(position, self.get(child), entries);
                    position = child;
                }
                _ => return self.put(position, timer, entries),
            }
        }
    }
}
