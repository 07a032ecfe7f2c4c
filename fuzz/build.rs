//! Sets the libtorch rpath of the fuzzer and its test.

fn main() {
    erc_libtorch::emit_rpath();
}
