//! Redis's tools for diagnosis.
