//! Redis and Valkey as replicas.
