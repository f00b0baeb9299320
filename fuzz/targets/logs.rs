#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    watchdeck::fuzz::logs(bytes);
});
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    watchdeck_fuzz::mutate(bytes, size, most, seed)
});
