//! Nodes of a cluster.
