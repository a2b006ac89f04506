//! The metrics page.
