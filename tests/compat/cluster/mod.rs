//! Clusters with Redis and Valkey nodes.
