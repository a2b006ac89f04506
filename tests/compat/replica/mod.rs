//! Redis and Valkey as primaries.
