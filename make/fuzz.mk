# Needs cargo-fuzz and a nightly compiler. An input that fails is saved under fuzz/findings.
FUZZ ?= acl aof bus commands config lua rdb resp restore
FUZZ_SECONDS ?= 600

.PHONY: fuzz
fuzz: $(addprefix fuzz-,$(FUZZ))

fuzz-%: export CARGO_PROFILE_RELEASE_LTO = false
fuzz-%: export CARGO_PROFILE_RELEASE_OPT_LEVEL = 2
# Lua's C is checked too.
fuzz-%: export CFLAGS = -fsanitize=address
# Recording who allocated each block takes much of the time. Replay a finding without this to see it.
fuzz-%: export ASAN_OPTIONS ?= malloc_context_size=0:quarantine_size_mb=16:detect_stack_use_after_return=0
fuzz-%:
	mkdir -p fuzz/findings/$* target/corpus/$*
	ulimit -s 65536; FUZZ_TARGET=$* FUZZ_SEEDS=target/corpus/$* cargo +nightly fuzz run \
	  --features libfuzzer --target-dir target/fuzz fuzz target/corpus/$* -- \
	  -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -len_control=20 -timeout=30 -detect_leaks=0 \
	  -print_final_stats=1 -artifact_prefix=fuzz/findings/$*/
