//! The Redis Cluster bus and nodes.conf, with no I/O.

#![forbid(unsafe_code)]
