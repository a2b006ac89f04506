//! TLS with Redis and its tools.
