//! Runs the target that `FUZZ_TARGET` names, so that one instrumented build serves them all.
//! It first writes that target's seeds into the directory `FUZZ_SEEDS`, if there is one.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use slotwise_fuzz::{Mutator, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    Target::named(&name).expect("FUZZ_TARGET names a target")
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (TARGET.seeds)());
static MUTATOR: LazyLock<Mutator> = LazyLock::new(|| Mutator::new(&SEEDS));

fn write_seeds() {
    let Some(directory) = env::var_os("FUZZ_SEEDS") else { return };
    for (index, seed) in SEEDS.iter().enumerate() {
        let path = Path::new(&directory).join(format!("seed-{index}"));
        fs::write(path, seed).expect("FUZZ_SEEDS can be written to");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| (TARGET.run)(input));

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    if seed.is_multiple_of(2) {
        return fuzzer_mutate(data, size, max_size);
    }
    let new = MUTATOR.mutate(&data[..size], seed.into());
    let size = new.len().min(max_size);
    data[..size].copy_from_slice(&new[..size]);
    size
});
