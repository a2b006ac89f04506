//! MONITOR and INFO beside Redis's, and redis-cli's ways to watch a server.

mod info;
mod monitor;
mod tools;
