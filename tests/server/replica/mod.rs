//! A replica: of a primary that the test plays byte by byte, and of slotwise.

mod applying;
mod faults;
mod persistence;
mod puppet;
mod roles;
