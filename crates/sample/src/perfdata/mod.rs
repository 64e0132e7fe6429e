//! perf.data, in its file and pipe forms, as `tools/perf/Documentation/perf.data-file-format.txt` describes them.
//!
//! Every size in the input is checked against what is really there, and a file that ends early gives the records
//! before the cut.

mod header;
mod metadata;
mod stream;

use crate::convert::Converter;
use crate::images::{Images, Recorded};
use crate::kernel::Kernel;
use crate::perf::{Endian, Layouts, Record, Stamped, TimeOrder};
use crate::{Capture, Error};
use std::fs::File;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    pub vmlinux: Option<PathBuf>,
    /// Folders that may hold copies of the sampled binaries.
    pub folders: Vec<PathBuf>,
    /// Keeps only the samples of events with this name, with or without their modifiers.
    pub event: Option<String>,
}

pub fn import(path: &Path, options: &ImportOptions) -> Result<Capture, Error> {
    let unreadable = |cause| Error::Unreadable { path: path.into(), cause };
    let file = File::open(path).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    let written = metadata.modified().ok().filter(|_| metadata.is_file());
    let mut images =
        Images::of_recording(Recorded { written, folders: options.folders.clone(), ..Recorded::default() });
    let kernel = Kernel::new(options.vmlinux.as_deref(), &mut images)?;
    let mut importer = Importer {
        path,
        event: options.event.as_deref(),
        endian: Endian::NATIVE,
        converter: Converter::new(images, kernel),
        layouts: Layouts::default(),
        order: TimeOrder::default(),
        command: Vec::new(),
        release: String::new(),
        cut: false,
        damaged_records: 0,
    };
    if metadata.is_dir() {
        return Err(importer.refusal(
            "is a folder\n  if `perf record --threads` made it, join it with `perf inject -i FOLDER -o FILE`",
        ));
    }
    importer.read(&file, &metadata)?;
    importer.finish()
}

struct Importer<'a> {
    path: &'a Path,
    event: Option<&'a str>,
    endian: Endian,
    converter: Converter,
    layouts: Layouts,
    order: TimeOrder,
    command: Vec<String>,
    /// The kernel's.
    release: String,
    /// The file ends early, or the rest of it cannot be framed.
    cut: bool,
    damaged_records: u64,
}

impl Importer<'_> {
    fn refusal(&self, problem: &'static str) -> Error {
        Error::PerfData { path: self.path.into(), problem }
    }

    fn unreadable(&self, cause: std::io::Error) -> Error {
        Error::Unreadable { path: self.path.into(), cause }
    }

    fn is_wanted(&self, name: &str) -> bool {
        self.event.is_none_or(|wanted| name == wanted || name.split([':', '/', ',']).any(|part| part == wanted))
    }

    fn accept(&mut self, stamped: Stamped) -> Result<(), Error> {
        match &stamped.record {
            Record::KernelMap(mapping) => return self.kernel_mapping(mapping),
            Record::Sample(sample) if !self.is_wanted(&self.layouts.events[sample.event.0].name) => {}
            _ => self.order.push(stamped),
        }
        if self.order.is_full() {
            self.end_round();
        }
        Ok(())
    }

    fn end_round(&mut self) {
        self.order.end_round().into_iter().for_each(|stamped| self.converter.push(stamped));
    }

    fn finish(mut self) -> Result<Capture, Error> {
        let names: Vec<_> = self.layouts.events.iter().map(|layout| layout.name.clone()).collect();
        if names.is_empty() {
            return Err(self.refusal(header::NO_EVENTS));
        }
        if let Some(wanted) = self.event.filter(|_| !names.iter().any(|name| self.is_wanted(name))) {
            return Err(Error::NoEvent { wanted: wanted.into(), found: names });
        }
        self.order.finish().into_iter().for_each(|stamped| self.converter.push(stamped));
        let mut capture = self.converter.finish(&self.layouts);
        let (run, path) = (&mut capture.run, self.path.display());
        run.command = self.command;
        if self.damaged_records > 0 {
            run.warnings.insert(0, format!("{} damaged records of {path} are left out", self.damaged_records));
        }
        if self.cut {
            let cure = "copy it again, or let `perf record` end before its file is used";
            run.warnings
                .insert(0, format!("{path} is truncated or damaged; the samples before that point are kept\n  {cure}"));
        }
        run.complete &= !self.cut && self.damaged_records == 0;
        Ok(capture)
    }
}
