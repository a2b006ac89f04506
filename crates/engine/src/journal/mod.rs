//! The journal: all changes, as one stream of ordinary commands that replays under any shard count.
//!
//! Each part notes what its commands changed (`scribe`), a round merges the records of its parts
//! (`chapter`), and the ordered stage appends rounds in the order of their numbers (`queue`). There
//! are two readers: the replicas, and the AOF's keeper, for whom replies wait. `replay` runs such a
//! stream.

mod chapter;
mod commands;
mod plain;
mod queue;
mod records;
mod replay;
mod scribe;
mod status;

pub(crate) use chapter::{Chapter, Passage};
pub(crate) use commands::{AOF_IS_OFF, COMMANDS, write_acknowledgements};
pub use queue::{Extract, Kept, Position};
pub(crate) use queue::{Letters, Queue};
pub use records::Milestone;
pub(crate) use records::{Records, write_select};
pub(crate) use replay::Replaying;
pub use replay::{Failure, Replay};
pub(crate) use scribe::Scribe;
pub(crate) use status::Aof;
pub use status::{AofStatus, BaseOrder};
