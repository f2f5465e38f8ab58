//! Keeps the library mapped after `dlclose`, since its threads and its exit handler outlive any handle to it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
