//! MONITOR, LATENCY and the log.
