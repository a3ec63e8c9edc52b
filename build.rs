//! With `reference-data`, writes a `model!` import of each published network, for the tests and benchmarks to include.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=GPM_DATA");
    if env::var_os("CARGO_FEATURE_REFERENCE_DATA").is_none() {
        return Ok(());
    }
    let data = std::path::absolute(env::var_os("GPM_DATA").map_or_else(|| PathBuf::from("../shared"), PathBuf::from))?;
    println!("cargo::rustc-env=GPM_DATA={}", data.display());
    let networks = data.join("data/networks");
    let explain = |error| io::Error::other(format!("{}: {error}; set GPM_DATA", networks.display()));
    for entry in fs::read_dir(&networks).map_err(explain)? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(name) = file.trim_end_matches(".gz").strip_suffix(".bif") {
            let import =
                format!("gpm::model! {{ pub struct {}{} from {path:?}; }}\n", name[..1].to_uppercase(), &name[1..]);
            fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join(format!("{name}.rs")), import)?;
        }
    }
    Ok(())
}
