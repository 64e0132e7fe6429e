//! `memops record --mode sample`, and the naming of samples.

use crate::progress::Progress;
use memops_naming::Namer;
use memops_profile::{Mode, Profile};
use memops_sample::Capture;
use std::path::PathBuf;

pub fn name(capture: Capture, debug_dirs: &[PathBuf]) -> Profile {
    let _progress = Progress::start("naming what was sampled");
    let namer = Namer::new(Mode::Sample, memops_naming::Options { debug_dirs: debug_dirs.into() });
    let Capture { run, observations, files: _files } = capture;
    observations.into_iter().for_each(|observation| namer.add(observation));
    namer.finish(run)
}
