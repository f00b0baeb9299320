//! Shared by the unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Property tests try the same cases on every run. `FUZZ=SEED` tries a hundred times as many others.
pub fn seeded(cases: u32) -> Config {
    let fuzz = std::env::var("FUZZ").ok().map(|seed| seed.parse().expect("FUZZ is not a number"));
    Config {
        cases: if fuzz.is_some() { cases * 100 } else { cases },
        rng_seed: RngSeed::Fixed(fuzz.unwrap_or(1)),
        failure_persistence: None,
        ..Config::default()
    }
}
