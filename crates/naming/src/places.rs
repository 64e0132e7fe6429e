//! Places: the short names by which a user knows a lock, an atomic or a pointer.

use crate::claim::SILENCE;
use crate::join::{Named, Touch};
use crate::lock;
use crate::members::Path;
use crate::process::ProcessNames;
use crate::statics::Data;
use crate::types::Ty;
use memops_observed::{Class, Offsets, Spot};
use memops_profile::TypeId;

impl ProcessNames<'_> {
    /// `type::path` in the outermost type outside the standard library, or the name of a variable that has none.
    pub fn place(&self, spot: Spot) -> Option<String> {
        let member = self.member_at(spot).and_then(|(ty, path)| self.own_place(self.type_id(ty), &path));
        member.or_else(|| self.variable_at(spot))
    }

    /// The place of a member, if the type that names it is one of the program's own.
    pub fn own_place(&self, ty: TypeId, path: &[u32]) -> Option<String> {
        let profile = &lock(&self.namer.tables).profile;
        profile.ty(profile.place_parts(ty, path).0).can_own_places().then(|| profile.place(ty, path))
    }

    /// Where a pointer is kept: `g_cache.head` in a variable, `node::next` in a block.
    pub fn holder(&self, spot: Spot) -> String {
        let member = self.member_at(spot).map(|(ty, path)| (self.type_id(ty), path));
        let Some(variable) = self.variable_at(spot) else {
            let in_library = || member.map(|(id, path)| lock(&self.namer.tables).profile.place(id, &path));
            return self.place(spot).or_else(in_library).unwrap_or_else(|| self.region(spot));
        };
        let profile = &lock(&self.namer.tables).profile;
        let path = member
            .filter(|(id, _)| !profile.ty(*id).is_standard_library())
            .map(|(id, path)| profile.place_parts(id, &path).1);
        match path.filter(|path| !path.is_empty()) {
            Some(path) => format!("{variable}.{path}"),
            None => variable,
        }
    }

    /// The outermost type at a byte, and the way to the member there, going by the object alone.
    fn member_at(&self, spot: Spot) -> Option<(Ty, Path)> {
        let touch = Touch { testimony: &SILENCE, offsets: Offsets::single(spot.offset), width: 1 };
        let Class::Heap { .. } = self.class(spot.class) else {
            let Named::Members { ty, paths } = self.name_touch(touch, spot.class).0 else { return None };
            return Some((ty, paths.into_iter().next()?));
        };
        let [root] = self.objects[spot.class.index()].records_at(touch.offsets)[..] else { return None };
        Some((root.ty, root.members(touch.offsets, 1, Default::default())?.into_iter().next()?))
    }

    fn variable_at(&self, spot: Spot) -> Option<String> {
        let Data::Variable(global) = &*self.data_at(spot) else { return None };
        Some(global.name.to_string())
    }

    fn region(&self, spot: Spot) -> String {
        match self.class(spot.class) {
            Class::Heap { stack, .. } => {
                let top = self.allocation_stack(*stack);
                let function = top.and_then(|top| lock(&self.namer.tables).top(top).0.function.clone());
                let block =
                    self.class_type(spot.class).map_or("a block".to_owned(), |ty| format!("a block of {}", ty.name));
                function.map_or(block.clone(), |function| format!("{block} from {function}()"))
            }
            Class::Static { start } => match start.module {
                Some(module) => format!("the data of {}", self.modules[module.index()].path),
                None => "static data".to_owned(),
            },
            Class::Stack => "a stack".to_owned(),
            Class::Mapped | Class::Overflow => "a mapping or thread-local storage".to_owned(),
        }
    }
}
