//! `hide-user-data-from-log`. Like the log itself, it holds for the whole process.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_HIDDEN: AtomicBool = AtomicBool::new(false);

pub(crate) fn hide_user_data(is_hidden: bool) {
    IS_HIDDEN.store(is_hidden, Relaxed);
}

/// A part of a line for the log that may hold keys or values.
pub(crate) struct UserData<T>(pub T);

impl<T: fmt::Display> fmt::Display for UserData<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if IS_HIDDEN.load(Relaxed) { f.write_str("*redacted*") } else { self.0.fmt(f) }
    }
}
