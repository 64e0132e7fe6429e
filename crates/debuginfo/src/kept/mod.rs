//! What earlier runs found out about the code of a module, in tables that are read in place.
//!
//! Of runs that end together, one's additions are lost, and a later run makes them again.

mod answers;
mod copies;
mod frames;
mod sorted;

pub(crate) use answers::{Answers, Question};
pub(crate) use copies::Copies;
pub(crate) use frames::Frames;

use crate::image::Image;

pub(crate) struct Kept {
    pub answers: Answers,
    pub frames: Frames,
}

impl Kept {
    /// `None` when nothing is kept for this module.
    pub fn load(image: &Image) -> Option<Self> {
        let slot = |purpose: &str| image.dwarf()?.slot((purpose, image.file.stamp));
        Some(Self { answers: Answers::load(slot("answers")?), frames: Frames::load(slot("frames")?) })
    }

    pub fn save(&self) {
        self.answers.save();
        self.frames.save();
    }
}
