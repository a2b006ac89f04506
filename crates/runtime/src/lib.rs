//! All that touches the operating system: threads, io_uring, sockets, files and signals.

mod adopt;
mod allocator;
mod aof;
mod bus;
mod cgroup;
mod control;
mod descriptors;
mod draft;
mod facts;
mod files;
mod lazy_free;
mod listen;
mod load;
mod logger;
mod mailbox;
mod metrics;
mod placement;
mod preflight;
mod process;
mod read_back;
mod replica;
mod ring;
mod service;
mod shipping;
mod snapshot_file;
mod sockets;
mod start;
mod sweep;
mod tls;
mod wire;
mod worker;

pub use files::Disk;
pub use preflight::check_settings;
pub use start::serve;

/// Why the server cannot start: one line that names the cause and the cure.
pub type StartError = String;
