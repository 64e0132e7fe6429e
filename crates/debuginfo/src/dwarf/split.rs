//! Split DWARF: the units that `.dwo` files and `.dwp` packages hold.

use super::sections::{reader, sections};
use super::{Dwarf, Reader, UnitId};
use crate::elf::Elf;
use crate::finder::as_path;
use gimli::{DwarfPackage, DwoId};
use std::sync::{Arc, PoisonError};

impl Dwarf {
    /// The unit with the entries of `unit`: its split unit if it is a skeleton, and otherwise itself.
    pub(super) fn full_unit(&self, unit: UnitId) -> UnitId {
        let find = || {
            let id = self.parsed(unit)?.dwo_id?;
            self.in_package(unit, id).or_else(|| self.in_own_file(unit, id))
        };
        self.unit(unit).split.get_or_init(find).unwrap_or(unit)
    }

    fn in_package(&self, skeleton: UnitId, id: DwoId) -> Option<UnitId> {
        let package = self.package.get_or_init(|| self.open_package(skeleton)).as_ref()?;
        let sections = self.checked(package.find_cu(id, &self.unit(skeleton).sections))??;
        self.add_units(&Arc::new(sections), Some(skeleton)).first().map(|&(_, unit)| unit)
    }

    fn open_package(&self, skeleton: UnitId) -> Option<DwarfPackage<Reader>> {
        let file = [&self.path, &self.debug_path]
            .iter()
            .flat_map(|path| self.finder.packages(path))
            .find_map(|path| Elf::open(&path).ok())?;
        let section = |id: gimli::SectionId| {
            let bytes = id.dwo_name().and_then(|name| file.debug_section(name, self.finder.store.as_deref()));
            Ok(reader(bytes.unwrap_or_default()))
        };
        let package = self.checked(DwarfPackage::load(section, reader(&[])))?;
        for row in 1..=package.tu_index.unit_count() {
            let sections = self.checked(package.tu_sections(row, &self.unit(skeleton).sections))?;
            self.add_units(&Arc::new(sections), None);
        }
        Some(package)
    }

    fn in_own_file(&self, skeleton: UnitId, id: DwoId) -> Option<UnitId> {
        let (parent, parsed) = (&self.unit(skeleton).sections, self.parsed(skeleton)?);
        let name = as_path(parent.attr_string(parsed, parsed.dwo_name().ok()??).ok()?.slice());
        let build_dir = as_path(parsed.comp_dir.map_or(&[], |dir| dir.slice()));
        let found = self.finder.split_files(&self.path, build_dir, name).iter().find_map(|path| {
            let mut sections = sections(&Elf::open(path).ok()?, true, &self.finder, &self.warnings);
            sections.make_dwo(parent);
            // A file of another build must not add its type units.
            let mut headers = sections.units();
            let header = std::iter::from_fn(|| headers.next().ok()?)
                .find(|&header| sections.unit(header).is_ok_and(|unit| unit.dwo_id == Some(id)))?;
            let units = self.add_units(&Arc::new(sections), Some(skeleton));
            units.into_iter().map(|(_, unit)| unit).find(|&unit| self.unit(unit).header.offset() == header.offset())
        });
        if found.is_none() {
            self.missing_split_units.lock().unwrap_or_else(PoisonError::into_inner).push(name.into());
        }
        found
    }

    /// One warning for all the split units that were needed and not found.
    pub fn missing_split_units(&self) -> Option<String> {
        let missing = self.missing_split_units.lock().unwrap_or_else(PoisonError::into_inner);
        let first = missing.iter().min()?.display();
        let subject = match missing.len() {
            1 => format!("{first} is"),
            count => format!("{first} and {} more are", count - 1),
        };
        Some(format!(
            "{} has split debug info, and {subject} missing or from another build; name the folder with --debug-dir",
            self.path.display()
        ))
    }
}
