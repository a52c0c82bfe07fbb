//! Lets a driver that `eggshade-stats` loads see the functions of its null device.

fn main() {
    println!("cargo::rerun-if-changed=src/stats/build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-bin=eggshade-stats=-rdynamic");
    }
}
