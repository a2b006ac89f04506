//! The commands that work on data, a module to a family.
//!
//! A command is one declaration beside a plain function over a keyspace. Dispatch, arity, routing,
//! COMMAND and the manual all come from the declaration. A handler knows nothing of threads.

mod args;
mod context;
mod deadline;
mod declare;
mod destination;
mod error;
mod index;
mod long_double;
mod multi_pop;
mod rewrite;
mod sample;
mod scan;

pub use args::{Args, Keyword};
pub use context::{Block, Context};
use deadline::TimeForm;
pub use declare::{
    Category, Command, Family, FindKeys, Flags, FromArg, Group, Handler, KeyFinder, KeyFlags,
    KeySpec, Merge, Route, Scope,
};
pub use error::{Error, Result};
pub use rewrite::Rewrite;
use scan::ScanOptions;

/// What nearly every module of commands needs.
pub mod prelude {
    pub use slotwise_resp::{Argv, Reply};
    pub use slotwise_store::Event;

    pub use crate::declare::Growth;
    pub use crate::declare::shorthand::*;
    pub use crate::{Args, Category, Command, Context, Error, Family, Group, KeySpec, Result};
}

macro_rules! families {
    ($($module:ident,)*) => {
        /// Every command of this crate.
        pub const FAMILIES: &[Family] = &[$($module::FAMILY,)*];
    };
}

// One module and one line below to a family, in the order of the alphabet.
mod bitmap;
mod bloom;
mod count_min;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
mod list;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;

families! {
    bitmap,
    bloom,
    count_min,
    generic,
    geo,
    hash,
    hyperloglog,
    list,
    set,
    sort,
    sorted_set,
    stream,
    string,
}
