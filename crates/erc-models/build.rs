//! Lets this crate's tests find libtorch.

fn main() {
    erc_libtorch::link();
}
