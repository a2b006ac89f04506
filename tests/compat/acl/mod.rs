//! ACL rules beside Redis.
