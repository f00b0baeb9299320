//! Lists the agents' profiles for the binary, so that a new file needs no Rust.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=assets/agents");
    let mut names = Vec::new();
    for entry in fs::read_dir("assets/agents")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        names.extend(name.ends_with(".toml").then_some(name));
    }
    names.sort();
    let include = |name: &String| {
        format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/assets/agents/{name}\")),")
    };
    let list: String = names.iter().map(include).collect();
    let folder = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&folder).join("profiles.rs"), format!("&[{list}]"))
}
