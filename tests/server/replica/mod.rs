//! A replica and its primary.
