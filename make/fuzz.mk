# Needs cargo-fuzz and a nightly compiler. An input that fails is saved under fuzz/findings.
FUZZ ?= acl aof bus commands config lua rdb resp restore
FUZZ_SECONDS ?= 600

# These reach unsafe code or Lua's C. The others are faster without a sanitizer.
fuzz-commands fuzz-lua fuzz-rdb fuzz-restore: FUZZ_SANITIZER = address
FUZZ_SANITIZER = none

.PHONY: fuzz
fuzz: $(addprefix fuzz-,$(FUZZ))

fuzz-%: export CARGO_PROFILE_RELEASE_LTO = false
fuzz-%: export CFLAGS = $(filter-out %=none,-fsanitize=$(FUZZ_SANITIZER))
# Recording who allocated each block takes much of the time. Replay a finding without this to see it.
fuzz-%: export ASAN_OPTIONS ?= malloc_context_size=0:quarantine_size_mb=16:detect_stack_use_after_return=0
fuzz-%:
	mkdir -p fuzz/findings/$* target/corpus/$*
	ulimit -s 65536; FUZZ_TARGET=$* FUZZ_SEEDS=target/corpus/$* cargo +nightly fuzz run \
	  --features libfuzzer --sanitizer $(FUZZ_SANITIZER) --target-dir target/fuzz/$(FUZZ_SANITIZER) \
	  fuzz target/corpus/$* -- -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -len_control=20 \
	  -timeout=30 -detect_leaks=0 -print_final_stats=1 -artifact_prefix=fuzz/findings/$*/
