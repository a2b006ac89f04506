PEERS := $(CURDIR)/target/peers
REDIS_SERVER ?= $(PEERS)/redis/bin/redis-server
REDIS7_SERVER ?= $(PEERS)/redis7/bin/redis-server
VALKEY_SERVER ?= $(PEERS)/valkey/bin/valkey-server
export REDIS_SERVER REDIS7_SERVER VALKEY_SERVER

# Servers that the caller names are used as they are; only the default ones are installed.
MISSING_PEERS := $(filter $(PEERS)/%,$(REDIS_SERVER) $(REDIS7_SERVER) $(VALKEY_SERVER))

.PHONY: build run test lint compat bench

build:
	cargo build --release --locked -p slotwise

run: build
	target/release/slotwise

test:
	cargo test --workspace --locked

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --workspace --test compat --test soak --locked -- -D warnings

compat: $(MISSING_PEERS)
	cargo test --workspace --locked --test compat

# BENCH holds suites and flags, such as BENCH='strings --rows get'.
bench: build $(MISSING_PEERS)
	cargo build --release --locked -p slotwise-bench
	cargo build --release --locked -p slotwise-runtime --example limit
	target/release/slotwise-bench compare $(BENCH)

$(PEERS)/redis/bin/redis-server:
	micromamba create -q -y -p $(PEERS)/redis -c conda-forge redis-server=8.8.0

$(PEERS)/redis7/bin/redis-server:
	micromamba create -q -y -p $(PEERS)/redis7 -c conda-forge redis-server=7.0.12

$(PEERS)/valkey/bin/valkey-server:
	micromamba create -q -y -p $(PEERS)/valkey -c conda-forge valkey-server=9.1.0

# The others use what this one defines.
include make/debian.mk
include $(filter-out make/debian.mk,$(wildcard make/*.mk))
