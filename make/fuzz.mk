# Needs cargo-fuzz and a nightly compiler. An input that fails is saved under fuzz/findings.
FUZZ ?= acl aof bus commands config lua rdb resp restore
FUZZ_SECONDS ?= 600
CARGO_FUZZ ?= cargo +nightly fuzz

.PHONY: fuzz
fuzz: export CARGO_PROFILE_RELEASE_LTO = false
fuzz:
	cargo run --locked -p slotwise-fuzz --example seeds target/corpus
	set -e; ulimit -s 65536; for target in $(FUZZ); do \
	  mkdir -p fuzz/findings/$$target; \
	  FUZZ_TARGET=$$target $(CARGO_FUZZ) run --features libfuzzer --target-dir target/fuzz \
	    fuzz target/corpus/$$target -- -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=10 \
	    -artifact_prefix=fuzz/findings/$$target/; \
	done
