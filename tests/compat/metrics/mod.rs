//! Prometheus and the exporter.
