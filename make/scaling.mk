.PHONY: scaling

# The tables of docs/scaling.md. It needs Valgrind, and x86-64.
scaling: build
	cargo build --release --locked -p slotwise-cores
	target/release/slotwise-cores tables
	cargo build --release --locked -p slotwise-bench
	target/release/slotwise-bench compare shards --servers slotwise
