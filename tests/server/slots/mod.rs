//! Redirections, and keys that move.
