//! A cluster of cores.
