//! Puts the functions that every run calls side by side in the binary.
//!
//! The kernel maps code in pieces of 64 KiB or more. In the compiler's order, a run touches nearly
//! every piece, though it calls only a fifth of the code. `scripts/order_functions.py` writes the
//! list. A line that no longer names a function is harmless.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf, process::Command};

const LIST: &str = "build/hot-functions.txt";
/// The list has the names of this target, and its usual linkers take such a script.
const TARGET: &str = "x86_64-unknown-linux-gnu";
/// The first glibc that can load packed relocations.
const PACKING_GLIBC: [u32; 2] = [2, 36];

pub fn instruct_linker() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={LIST}");
    if !is_usual_optimised_build() {
        return Ok(());
    }
    let script = PathBuf::from(env::var("OUT_DIR")?).join("layout.ld");
    fs::write(&script, linker_script(&fs::read_to_string(LIST)?)?)?;
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());

    // Otherwise each process reads a megabyte of relocations before it starts.
    if glibc_version().is_some_and(|version| version >= PACKING_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}

/// A build for another machine, or with a linker of the user's choice, is left as it is.
fn is_usual_optimised_build() -> bool {
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    variable("OPT_LEVEL") == "z"
        && variable("HOST") == TARGET
        && variable("TARGET") == TARGET
        && variable("RUSTC_LINKER").is_empty()
        && !flags.contains("link")
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Each paragraph of the list becomes one group of sections, and the groups keep their order.
fn linker_script(list: &str) -> Result<String, std::fmt::Error> {
    let mut script = String::from("SECTIONS {\n.text.hot : {\n");
    for paragraph in list.replace("\r\n", "\n").split("\n\n") {
        let mut sections = String::new();
        for name in paragraph.lines().filter(|line| !line.starts_with('#')) {
            writeln!(sections, ".text.{name} .text.unlikely.{name}")?;
        }
        if !sections.is_empty() {
            writeln!(script, "*({sections})")?;
        }
    }
    script.push_str("}\n} INSERT BEFORE .text;\n");
    Ok(script)
}

fn glibc_version() -> Option<[u32; 2]> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let text = String::from_utf8(output.ok()?.stdout).ok()?;
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.');
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}
