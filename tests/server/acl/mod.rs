//! Users and their rights.
