//! Compiles the workloads into a cache folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");
const COMMON_HEADER: &str = "workload.h";

/// C sources that a crate carries.
pub struct Library {
    pub package: &'static str,
    /// Where the headers are, in the package.
    pub root: &'static str,
    /// The folders under `root` whose C files are compiled.
    pub folders: &'static [&'static str],
    pub flags: &'static [&'static str],
}

pub struct Builder {
    cache: PathBuf,
    /// What `cargo metadata` says of this workspace.
    metadata: Value,
}

impl Builder {
    pub fn new(cache: Option<PathBuf>) -> Result<Self> {
        let metadata: Value = serde_json::from_str(&output(cargo().args(["metadata", "--format-version", "1"]))?)?;
        let cache = cache.map_or_else(|| target_folder(&metadata).map(|target| target.join("workloads")), Ok)?;
        fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
        Ok(Self { cache: cache.canonicalize()?, metadata })
    }

    pub fn memops(&self) -> Result<PathBuf> {
        output(cargo().args(["build", "--release", "-p", "memops"]))?;
        Ok(target_folder(&self.metadata)?.join("release/memops"))
    }

    /// Copies a file of `workloads/` into the cache, where debug info can keep pointing at it.
    pub fn source(&self, name: &str) -> Result<PathBuf> {
        let (text, copy) = (fs::read(Path::new(CRATE).join("workloads").join(name))?, self.cache.join(name));
        if !fs::read(&copy).is_ok_and(|old| old == text) {
            fs::write(&copy, text)?;
        }
        Ok(copy)
    }

    pub fn program(&self, name: &str, library: Option<&Library>) -> Result<PathBuf> {
        let source = self.source(name)?;
        let program = source.with_extension("");
        let mut inputs = vec![source.clone(), self.source(COMMON_HEADER)?];
        let mut command = compiler(&source, &program);
        if let Some(library) = library {
            let (root, objects) = self.compile_library(library)?;
            command.args(["-Wall", "-Wextra", "-isystem"]).arg(root).args(&objects).arg("-lm");
            inputs.extend(objects);
        }
        let modified = |path: &PathBuf| fs::metadata(path).and_then(|file| file.modified()).ok();
        if inputs.iter().any(|input| modified(input) > modified(&program)) {
            eprintln!("building {name}");
            output(&mut command)?;
        }
        Ok(program)
    }

    /// Returns the folder of the library's headers, and its object files.
    fn compile_library(&self, library: &Library) -> Result<(PathBuf, Vec<PathBuf>)> {
        let mut packages = self.metadata["packages"].as_array().into_iter().flatten();
        let package = packages.find(|package| package["name"] == library.package).context("no such package")?;
        let field = |key: &str| package[key].as_str().with_context(|| format!("a package has no {key}"));
        let root = Path::new(field("manifest_path")?).with_file_name(library.root);
        let folder = self.cache.join(format!("{}-{}", library.package, field("version")?));
        fs::create_dir_all(&folder)?;
        let mut objects = Vec::new();
        for source in c_files(&root, library.folders)? {
            let object = folder.join(source.file_name().context("no file name")?).with_extension("o");
            if !object.exists() {
                eprintln!("building {}", object.display());
                let partial = object.with_extension("partial");
                output(
                    Command::new("cc")
                        .args(["-O2", "-g", "-c"])
                        .args(library.flags)
                        .arg(source)
                        .arg("-o")
                        .arg(&partial),
                )?;
                fs::rename(partial, &object)?;
            }
            objects.push(object);
        }
        Ok((root, objects))
    }
}

/// The command that builds a C, C++ or Rust file, optimised and with debug info.
pub fn compiler(source: &Path, program: &Path) -> Command {
    let (compiler, flags) = match source.extension().and_then(|extension| extension.to_str()) {
        Some("rs") => ("rustc", ["--edition=2024", "-Copt-level=2", "-g"]),
        Some("cpp") => ("c++", ["-O2", "-g", "-std=c++17"]),
        _ => ("cc", ["-O2", "-g", "-pthread"]),
    };
    let mut command = Command::new(compiler);
    command.args(flags).arg(source).arg("-o").arg(program);
    command
}

fn c_files(root: &Path, folders: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in folders.iter().map(|folder| root.join(folder)) {
        for entry in fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))? {
            files.push(entry?.path());
        }
    }
    // libsqlite3-sys keeps a file for WebAssembly beside the library.
    files.retain(|file| file.extension().is_some_and(|end| end == "c") && !file.ends_with("wasm32-wasi-vfs.c"));
    files.sort();
    Ok(files)
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(CRATE);
    command
}

fn target_folder(metadata: &Value) -> Result<PathBuf> {
    Ok(metadata["target_directory"].as_str().context("cargo names no target folder")?.into())
}

pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
