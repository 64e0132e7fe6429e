//! The files that the sampled processes mapped, each once.

mod search;

pub use search::{Found, Recorded, hex, perf_cache, same_build};

use crate::binary::Binary;
use crate::perf::Mapping;
use memops_observed::Module;
use rustc_hash::FxHashMap;
use search::find_live;
use std::cell::OnceCell;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const VDSO: &str = "[vdso]";
const DELETED: &[u8] = b" (deleted)";

/// An index into [`Images`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ImageId(usize);

struct Image {
    path: PathBuf,
    build_id: Vec<u8>,
    found: OnceCell<Option<Found>>,
}

#[derive(Default)]
pub struct Images {
    /// `None` while sampling live.
    pub recorded: Option<Recorded>,
    images: Vec<Image>,
    ids: FxHashMap<(PathBuf, Vec<u8>, u64), ImageId>,
}

impl Images {
    pub fn of_recording(recorded: Recorded) -> Self {
        Self { recorded: Some(recorded), ..Self::default() }
    }

    /// The file behind a mapping, or `None` for anonymous memory.
    pub fn intern(&mut self, mapping: &Mapping) -> Option<ImageId> {
        let name = mapping.path.as_os_str().as_bytes();
        let anonymous = [&b"//"[..], b"/memfd:", b"/dev/zero", b"/anon_hugepage", b"/SYSV"];
        let is_file = name.starts_with(b"/") && !anonymous.iter().any(|prefix| name.starts_with(prefix));
        if !is_file && name != VDSO.as_bytes() {
            return None;
        }
        let key = (mapping.path.clone(), mapping.build_id.clone(), mapping.inode);
        if let Some(&id) = self.ids.get(&key) {
            return Some(id);
        }
        let path = Path::new(std::ffi::OsStr::from_bytes(name.strip_suffix(DELETED).unwrap_or(name)));
        // A live process's file is opened at once, before a rebuild replaces it.
        let found = if self.recorded.is_some() { OnceCell::new() } else { find_live(mapping, path).into() };
        self.images.push(Image { path: path.into(), build_id: mapping.build_id.clone(), found });
        self.ids.insert(key, ImageId(self.images.len() - 1));
        Some(ImageId(self.images.len() - 1))
    }

    pub fn add(&mut self, path: &Path, found: Option<Found>) -> ImageId {
        self.images.push(Image { path: path.into(), build_id: Vec::new(), found: found.into() });
        ImageId(self.images.len() - 1)
    }

    pub fn path(&self, id: ImageId) -> &Path {
        &self.images[id.0].path
    }

    /// The build id that the samples came with, or nothing.
    fn wanted_id<'a>(&'a self, image: &'a Image) -> &'a [u8] {
        let listed = self.recorded.as_ref().and_then(|recorded| recorded.build_ids.get(&image.path));
        listed.filter(|_| image.build_id.is_empty()).unwrap_or(&image.build_id)
    }

    fn found(&self, id: ImageId) -> Option<&Found> {
        let image = &self.images[id.0];
        image.found.get_or_init(|| self.recorded.as_ref()?.find(&image.path, self.wanted_id(image))).as_ref()
    }

    pub fn binary(&self, id: ImageId) -> Option<&Binary> {
        self.found(id).map(|found| &found.binary)
    }

    pub fn module(&self, id: ImageId) -> Module {
        let (image, found) = (&self.images[id.0], self.found(id));
        Module {
            path: image.path.clone(),
            build_id: found.map_or(self.wanted_id(image), |found| &found.binary.build_id).to_vec(),
            contents: found.map(|found| found.contents.clone()),
        }
    }

    pub fn into_files(self) -> Vec<File> {
        self.images.into_iter().filter_map(|image| image.found.into_inner()??.held).collect()
    }
}
