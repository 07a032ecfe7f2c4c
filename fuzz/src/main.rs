//! Runs libFuzzer on the target that `ERC_FUZZ_TARGET` names. `fuzz/run` builds and starts it.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<(erc_fuzz::Target, erc_fuzz::Fixture)> = LazyLock::new(|| {
    // libFuzzer's hook aborts even on a dependency's panic that the product catches.
    drop(std::panic::take_hook());
    let target_name = std::env::var("ERC_FUZZ_TARGET").unwrap_or_default();
    let found = erc_fuzz::TARGETS
        .iter()
        .find(|(name, _)| *name == target_name);
    let (_, target) = found.expect("ERC_FUZZ_TARGET names a directory of fuzz/cases");
    (*target, erc_fuzz::Fixture::default())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (target, fixture) = &*TARGET;
    target(fixture, input);
});
