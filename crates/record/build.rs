//! Builds the agent's executable image, which the recorder embeds.
//!
//! `cargo install` installs only programs and Cargo has no stable way to depend on one, so this runs Cargo again on a
//! small manifest of its own. The agent is an ordinary dependency as well, so everything that it needs is at hand.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "x86_64-unknown-linux-gnu";

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}")).into()
}

fn manifest(agent: &Path) -> String {
    // Whole-program optimisation makes the agent faster, and each change to it slower to build.
    let whole = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let units = if whole { "codegen-units = 1" } else { "incremental = true" };
    format!(
        r#"[package]
name = "memops-agent-image"
version = "0.0.0"
edition = "2024"

[[bin]]
name = "agent"
path = {root:?}

[dependencies]
memops-agent = {{ path = {agent:?}, features = ["image"] }}

[profile.release]
panic = "abort"
lto = {whole}
{units}

[workspace]
"#,
        root = agent.join("image/main.rs"),
    )
}

fn main() {
    let (agent, out) = (variable("DEP_MEMOPS_AGENT_FOLDER"), variable("OUT_DIR"));
    let wire = variable("DEP_MEMOPS_WIRE_FOLDER");
    for source in [&agent, &wire] {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    let mut manifest = manifest(&agent);
    // A packaged agent names its sibling by version, which the registry may not have yet.
    if agent.join("Cargo.toml.orig").exists() {
        manifest += &format!("\n[patch.crates-io]\nmemops-wire = {{ path = {wire:?} }}\n");
    }
    fs::write(out.join("Cargo.toml"), manifest).expect("the build folder is writable");
    let package = variable("CARGO_MANIFEST_DIR");
    if let Some(lock) = package.ancestors().map(|folder| folder.join("Cargo.lock")).find(|lock| lock.exists()) {
        fs::write(out.join("Cargo.lock"), fs::read(lock).expect("the lock file is readable")).expect("as above");
    }

    let target = env::var_os("MEMOPS_AGENT_TARGET_DIR").map_or(out.join("target"), PathBuf::from);
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--offline", "--release", "--target", TARGET, "--manifest-path"]).arg(out.join("Cargo.toml"));
    cargo.arg("--target-dir").arg(&target);
    cargo.args(["--", "-Ctarget-feature=+crt-static", "-Clink-arg=-nostartfiles", "-Clink-arg=-nostdlib"]);
    // Vectors that merge neighbouring fields wait for the narrower stores before them.
    cargo.arg("-Cno-vectorize-slp");
    // The outer build's flags are for the recorder. Wider vector registers, above all, would corrupt the program's.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_BUILD_BUILD_DIR");
    assert!(cargo.status().expect("Cargo runs").success(), "the agent did not build");
    fs::copy(target.join(TARGET).join("release/agent"), out.join("agent")).expect("the agent was built");
}
