# Three primaries and three replicas on loopback, until Ctrl-C. Each run starts empty.

CLUSTER_PORT ?= 7000
CLUSTER_DIR := $(CURDIR)/target/cluster
CLUSTER_SERVER ?= $(CURDIR)/target/release/slotwise
# One that is installed, or else the one beside the tests' Redis.
REDIS_CLI ?= $(or $(shell command -v redis-cli || command -v valkey-cli),$(dir $(REDIS_SERVER))redis-cli)

.PHONY: cluster

cluster: $(if $(filter file,$(origin CLUSTER_SERVER)),build) \
		$(if $(filter $(PEERS)/%,$(REDIS_CLI)),$(REDIS_SERVER))
	@set -e; pids=; nodes=; \
	trap 'kill $$pids 2>/dev/null; wait' EXIT; trap 'exit 0' INT TERM; \
	for port in $$(seq $(CLUSTER_PORT) $$(($(CLUSTER_PORT) + 5))); do \
		if $(REDIS_CLI) -p $$port ping >/dev/null 2>&1; then \
			echo "Port $$port is in use; choose others with CLUSTER_PORT"; exit 1; fi; \
		dir="$(CLUSTER_DIR)/$$port"; rm -rf "$$dir"; mkdir -p "$$dir"; \
		"$(CLUSTER_SERVER)" --port $$port --bind 127.0.0.1 --dir "$$dir" --shards 2 --save '' \
			--cluster-enabled yes --cluster-node-timeout 5000 >"$$dir/log" 2>&1 & \
		pids="$$pids $$!"; nodes="$$nodes 127.0.0.1:$$port"; \
		until $(REDIS_CLI) -p $$port ping >/dev/null 2>&1; do \
			kill -0 $$! 2>/dev/null || { cat "$$dir/log"; exit 1; }; sleep 0.1; done; \
	done; \
	$(REDIS_CLI) --cluster create $$nodes --cluster-replicas 1 --cluster-yes; \
	echo "Try: $(REDIS_CLI) -c -p $(CLUSTER_PORT). The logs are in $(CLUSTER_DIR). Ctrl-C stops it."; \
	wait
