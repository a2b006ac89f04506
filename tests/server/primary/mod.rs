//! A primary and its replicas.
