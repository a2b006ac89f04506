//! Runs the target that `FUZZ_TARGET` names, so that one instrumented build serves them all.

#![no_main]

use std::sync::LazyLock;

use slotwise_fuzz::Target;

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    Target::named(&name).expect("FUZZ_TARGET names a target")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| (TARGET.run)(input));
