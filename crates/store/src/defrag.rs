//! Moves a shard's data together, a short step at a time, so that whole pages come free.
//!
//! Entries leave sparse slab pages for the room in others. What lives in the allocator is simply
//! allocated again: with its thread cache off, jemalloc fills its oldest pages first, so one pass
//! drains the rest. Nothing that a command can see changes, and any command may run between steps.

use crate::Shard;
use crate::db::Handle;
use crate::stream::StreamId;

/// The allocator's largest small class. A larger allocation shares its pages with nothing.
pub(crate) const MAX_SHARED_BYTES: usize = 14 << 10;
/// A step ends once it has copied this much. A value of up to this size is copied whole.
pub(crate) const STEP_BYTES: usize = 64 << 10;

/// How far a large value has been moved. Any state is valid for any value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sweep {
    /// The next position in its dict.
    pub(crate) position: u64,
    /// The number of its next member or node.
    pub(crate) member: usize,
    pub(crate) stream_node: StreamId,
    members_left: usize,
    bytes_left: usize,
}

impl Sweep {
    /// Counts what was moved, and says whether the step may go on.
    pub(crate) fn spend(&mut self, members: usize, bytes: usize) -> bool {
        self.members_left = self.members_left.saturating_sub(members);
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        self.members_left > 0 && self.bytes_left > 0
    }
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    /// The next slab page to empty, if it is sparse.
    Pages(u32),
    /// The next position in the dict of keys.
    Index(u64),
    /// The next entry whose value moves.
    Values(Handle),
}

/// One pass over one shard.
#[derive(Clone, Copy, Debug)]
pub struct Defragmenter {
    moves_allocations: bool,
    db: usize,
    stage: Stage,
    sweep: Sweep,
    /// Entries and values moved, since the caller last reset it.
    pub moved: u64,
}

impl Defragmenter {
    /// Without `moves_allocations`, only the slabs are compacted, which costs far less.
    pub fn new(moves_allocations: bool) -> Self {
        Self { moves_allocations, db: 0, stage: Stage::Pages(0), sweep: Sweep::default(), moved: 0 }
    }

    /// Whether the next step allocates again, for which the allocator's cache must be off.
    pub fn moves_allocations(&self) -> bool {
        self.moves_allocations
    }

    /// Empties one page, or moves about `members` small values or members of a large one. Returns
    /// whether the pass has more to do.
    pub fn step(&mut self, shard: &mut Shard, members: usize) -> bool {
        if self.db >= shard.dbs.len() {
            return false;
        }
        let db = shard.dbs.open(self.db);
        let next = match self.stage {
            Stage::Pages(page) if page < db.entries.pages() => {
                self.moved += db.evacuate(page) as u64;
                Some(Stage::Pages(page + 1))
            }
            Stage::Pages(_) => {
                db.entries.release_spare_pages();
                self.moves_allocations.then_some(Stage::Index(0))
            }
            Stage::Index(mut position) => Some(match db.renew_index(&mut position) {
                true => Stage::Index(position),
                false => Stage::Values(Handle::default()),
            }),
            Stage::Values(from) if from.page() < db.entries.pages() => {
                (self.sweep.members_left, self.sweep.bytes_left) = (members, STEP_BYTES);
                let unfinished = db.entries.rest_of_page(from).into_iter().find(|handle| {
                    let Some(bytes) = db.movable_bytes(*handle) else { return false };
                    if !self.sweep.spend(0, 0) || db.renew_value(*handle, &mut self.sweep) {
                        return true;
                    }
                    self.moved += 1;
                    self.sweep.spend(1, bytes);
                    let Sweep { members_left, bytes_left, .. } = self.sweep;
                    self.sweep = Sweep { members_left, bytes_left, ..Sweep::default() };
                    false
                });
                unfinished.or_else(|| Handle::first_of(from.page() + 1)).map(Stage::Values)
            }
            Stage::Values(_) => None,
        };
        self.db += usize::from(next.is_none());
        self.stage = next.unwrap_or(Stage::Pages(0));
        true
    }
}

impl Shard {
    /// The room in its slabs that holds no entry, and has not gone back to the kernel.
    pub fn slab_waste(&self) -> usize {
        self.dbs.total().slab_waste
    }

    /// The memory of the dict and of the timers of each database.
    pub fn index_bytes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.dbs.iter().map(|db| db.dict_and_timer_bytes())
    }

    /// Gives the kernel the empty pages that were kept for reuse.
    pub fn release_spare_pages(&mut self) {
        self.dbs.numbers().for_each(|db| self.dbs.open(db).entries.release_spare_pages());
    }
}
