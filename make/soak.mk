.PHONY: soak

# SOAK_SECONDS=200 gives a shorter run than the twenty minutes.
soak:
	cargo test --release --locked -p slotwise --test soak -- --nocapture
