# tests/clients/test_prometheus.py runs these.
clients: $(DEBIAN)/prometheus/unpacked $(DEBIAN)/prometheus-redis-exporter/unpacked
