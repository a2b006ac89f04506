//! The Redis wire format.
