//! Compiles the bridge to libtorch, and lets this crate's tests find the library.

fn main() {
    let libraries = erc_libtorch::emit_rpath();
    for file in ["autograd.cpp", "gpu.cpp", "status.h"] {
        println!("cargo::rerun-if-changed=src/bridge/{file}");
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .warnings(false)
        .include(libraries.with_file_name("include"))
        .flag_if_supported("-fopenmp")
        .files(["src/bridge/autograd.cpp", "src/bridge/gpu.cpp"])
        .compile("erc_bridge");
}
