//! Where debug info is looked for.

use std::path::PathBuf;

/// The places to look for a module's debug info, beyond the file itself and its own folder.
#[derive(Clone, Debug, Default)]
pub struct Finder {
    /// Searched in order, by build id, by debug link and by file name.
    pub debug_dirs: Vec<PathBuf>,
    /// Base URLs of debuginfod servers.
    pub debuginfod_urls: Vec<String>,
    /// Where downloads are kept. Nothing is downloaded without it.
    pub debuginfod_cache: Option<PathBuf>,
}

impl Finder {
    /// Looks in `debug_dirs`, then in the system's folder, then on the servers that `DEBUGINFOD_URLS` lists.
    pub fn from_env(mut debug_dirs: Vec<PathBuf>) -> Self {
        debug_dirs.push("/usr/lib/debug".into());
        let urls = std::env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let path = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
        Self {
            debug_dirs,
            debuginfod_urls: urls.split_whitespace().map(str::to_owned).collect(),
            debuginfod_cache: path("DEBUGINFOD_CACHE_PATH").or_else(|| Some(user_cache()?.join("debuginfod_client"))),
        }
    }
}
