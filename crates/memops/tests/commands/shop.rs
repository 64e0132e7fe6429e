//! A made-up recording of a shop's server, with one of each shape that a view must handle.

use memops_profile::*;

pub fn profile() -> Profile {
    let mut shop = Shop::default();
    let types = shop.types();
    let accesses = shop.accesses(&types);
    let (heap, leaks) = shop.heap(&types);
    let command = vec!["./shop".to_owned(), "--fast".to_owned()];
    let identity =
        Identity { pid: 100, command: command.clone(), status: Some(0), end_ns: 2_000_000, ..Identity::default() };
    let objects = vec![(types.order, 1000)];
    let process = Process { identity, accesses, objects, heap: Some(heap), leaks: Some(leaks), ..Process::default() };
    let cache =
        CacheGeometry { l1: CacheLevel { bytes: 32 << 10, ways: 8 }, ll: CacheLevel { bytes: 8 << 20, ways: 16 } };
    let run = Run { command, cache: Some(cache), duration_ns: 2_000_000, complete: true, ..Run::default() };
    Profile { run, processes: vec![process], ..shop.profile }
}

pub fn first_heap(profile: &mut Profile) -> &mut Heap {
    profile.processes[0].heap.as_mut().unwrap()
}

#[derive(Default)]
struct Shop {
    profile: Profile,
}

struct Types {
    long: TypeId,
    address: TypeId,
    order: TypeId,
    book: TypeId,
    circle: TypeId,
    registry: TypeId,
}

fn counts(reads: u64, writes: u64, l1_misses: u64) -> Counts {
    Counts { reads, writes, l1_misses, ..Counts::default() }
}

impl Shop {
    fn ty(&mut self, language: Language, name: &str, size: u64, shape: Shape) -> TypeId {
        self.profile.types.push(Type {
            name: name.into(),
            aliases: Vec::new(),
            language,
            size,
            align: size.min(8),
            shape,
        });
        TypeId(self.profile.types.len() as u32 - 1)
    }

    fn array(&mut self, element: TypeId, count: u64) -> TypeId {
        let (name, size) =
            (format!("{}[{count}]", self.profile.ty(element).name), self.profile.ty(element).size * count);
        self.ty(Language::C, &name, size, Shape::Array { element, count: Some(count) })
    }

    /// A member with no name is a base class, and one named `a:3:1` is 3 bits at bit 1.
    fn record(
        &mut self,
        language: Language,
        kind: RecordKind,
        name: &str,
        size: u64,
        members: &[(&str, TypeId, u64)],
    ) -> TypeId {
        let field = |&(name, ty, offset): &(&str, TypeId, u64)| {
            let declared = &self.profile.ty(ty).name;
            let (before, after) = declared.split_at(declared.find('[').unwrap_or(declared.len()));
            let parts: Vec<_> = name.split(':').collect();
            let bits = parts.get(1).map(|size| Bits { size: size.parse().unwrap(), offset: parts[2].parse().unwrap() });
            let role = match kind {
                RecordKind::Enum => FieldRole::Variant,
                _ if name.is_empty() => FieldRole::Base,
                _ => FieldRole::Member,
            };
            Field { name: parts[0].into(), role, ty, spelling: (before.into(), after.into()), offset, bits, align: 1 }
        };
        let fields = members.iter().map(field).collect();
        self.ty(language, name, size, Shape::Record { kind, fields })
    }

    fn types(&mut self) -> Types {
        use {Language::*, RecordKind::*};
        let [byte, int, long] =
            [("char", 1), ("int", 4), ("long", 8)].map(|(name, size)| self.ty(C, name, size, Shape::Scalar));
        let street = self.array(byte, 60);
        let address = self.record(C, Struct, "address", 64, &[("street", street, 0), ("zip", int, 60)]);
        self.profile.types[address.index()].aliases.push("address_t".into());
        let payment = self.record(C, Union, "", 8, &[("card", long, 0), ("coupon", int, 0)]);
        let members = [
            ("id", int, 0),
            ("price", long, 8),
            ("ship_to", address, 16),
            ("bill_to", address, 80),
            ("paid", payment, 144),
            ("rush:1:0", int, 152),
            ("gift:2:1", int, 152),
        ];
        let order = self.record(C, Struct, "order", 160, &members);
        let orders = self.array(order, 4);
        let book = self.record(C, Struct, "book", 648, &[("count", long, 0), ("slots", orders, 8)]);
        let inner = self.record(Cpp, Struct, "std::__atomic_base<long>", 8, &[("_M_i", long, 0)]);
        let atomic = self.record(Cpp, Struct, "std::atomic<long>", 8, &[("", inner, 0)]);
        let shape = self.record(Cpp, Class, "geo::Shape", 8, &[("layer", int, 0)]);
        let circle =
            self.record(Cpp, Class, "geo::Circle", 16, &[("", shape, 0), ("radius", int, 4), ("uses", atomic, 8)]);
        Types { long, address, order, book, circle, registry: self.rust_types() }
    }

    /// `Arc<Registry>`, whose `names` is a `Mutex` of an `Option`.
    fn rust_types(&mut self) -> TypeId {
        use {Language::*, RecordKind::*};
        let word = self.ty(Rust, "u32", 4, Shape::Scalar);
        let none = self.record(Rust, Struct, "core::option::Option<u32>::None", 8, &[]);
        let some = self.record(Rust, Struct, "core::option::Option<u32>::Some", 8, &[("__0", word, 4)]);
        let option = self.record(Rust, Enum, "core::option::Option<u32>", 8, &[("None", none, 0), ("Some", some, 0)]);
        let name = "std::sync::poison::mutex::Mutex<core::option::Option<u32>>";
        let cell =
            self.record(Rust, Struct, "core::cell::UnsafeCell<core::option::Option<u32>>", 8, &[("value", option, 0)]);
        let mutex = self.record(Rust, Struct, name, 12, &[("inner", word, 0), ("data", cell, 4)]);
        let registry = self.record(Rust, Struct, "app::Registry", 12, &[("names", mutex, 0)]);
        self.record(
            Rust,
            Struct,
            "alloc::sync::ArcInner<app::Registry>",
            16,
            &[("strong", word, 0), ("data", registry, 4)],
        )
    }

    /// Outermost first.
    fn stack(&mut self, calls: &[(&str, u32)]) -> Option<StackId> {
        calls.iter().fold(None, |caller, &(function, line)| {
            let (file, module) = (Some("/src/shop.c".into()), Some("/bin/shop".into()));
            let frame = Frame {
                function: Some(function.into()),
                file,
                line: Some(line),
                module,
                address: u64::from(line) * 16,
            };
            self.profile.frames.push(frame);
            self.profile.stacks.push(StackNode { frame: FrameId(self.profile.frames.len() as u32 - 1), caller });
            Some(StackId(self.profile.stacks.len() as u32 - 1))
        })
    }

    fn accesses(&mut self, types: &Types) -> Vec<Access> {
        let members =
            |ty, paths: &[&[u32]]| Subject::Members { ty, paths: paths.iter().map(|path| path.to_vec()).collect() };
        let rows = [
            (members(types.order, &[&[1]]), ("total", 20), counts(200_000, 0, 150_000)),
            (members(types.order, &[&[0], &[1]]), ("fill", 10), counts(0, 1000, 1000)),
            (members(types.order, &[&[2, 0], &[2, 1], &[3, 0], &[3, 1]]), ("label", 30), counts(50, 0, 5)),
            (members(types.order, &[&[4, 0]]), ("pay", 40), counts(7, 0, 0)),
            (members(types.order, &[&[4]]), ("pay", 41), counts(0, 3, 0)),
            (members(types.book, &[&[1, 1]]), ("total", 21), counts(400, 0, 0)),
            (members(types.address, &[&[1]]), ("label", 31), counts(9, 0, 0)),
            (members(types.circle, &[&[0, 0]]), ("geo::Circle::draw(int) const", 50), counts(60, 0, 0)),
            (members(types.circle, &[&[2, 0, 0]]), ("geo::Circle::draw(int) const", 51), counts(20, 20, 0)),
            (members(types.registry, &[&[1, 0, 0]]), ("app::lookup", 60), counts(30, 30, 0)),
            (members(types.registry, &[&[1, 0, 1, 0, 1, 0]]), ("app::lookup", 61), counts(30, 0, 0)),
            (Subject::Scalar { variable: Some("ticks".into()), ty: types.long }, ("main", 70), counts(0, 500, 0)),
            (Subject::Unknown(UnknownReason::NoEvidence), ("parse", 80), counts(841, 0, 0)),
        ];
        rows.map(|(subject, call, counts)| Access { subject, code: self.stack(&[call]), counts }).into()
    }

    fn heap(&mut self, types: &Types) -> (Heap, Leaks) {
        let orders = self.stack(&[("main", 71), ("load_orders", 12), ("xmalloc", 3)]);
        let scratch = self.stack(&[("main", 72), ("parse", 81), ("xmalloc", 3)]);
        let stats = |blocks, size| BlockStats {
            blocks,
            bytes: blocks * size,
            min_size: size,
            max_size: size,
            ..BlockStats::default()
        };
        let run = |offset, length, reads, writes| HistogramRun { offset, length, reads, writes };
        let histogram = Some(vec![run(0, 8, 0, 1000), run(8, 8, 200_000, 1000), run(16, 144, 0, 0)]);
        let usage = BlockUsage { read_bytes: 1_600_000, written_bytes: 16_000, used_bytes: 16_000, histogram };
        let live =
            BlockStats { peak_blocks: 1000, peak_bytes: 160_000, end_blocks: 15, end_bytes: 2400, ..stats(1000, 160) };
        let temporary = BlockStats { temporary_blocks: 20_000, ..stats(20_000, 64) };
        let sites = vec![
            HeapSite { stack: orders, ty: Some(types.order), stats: live, usage: Some(usage) },
            HeapSite { stack: scratch, ty: None, stats: temporary, usage: Some(BlockUsage::default()) },
        ];
        let point =
            |(time_ns, live_bytes)| TimelinePoint { time_ns, live_bytes, resident_bytes: live_bytes + 1_000_000 };
        let timeline =
            Timeline { points: [(0, 0), (900_000, 160_000), (2_000_000, 2400)].map(point).into(), thinned: false };
        let copies = vec![StackTotal { stack: scratch, events: 10, total: 640 }];
        let group = |state, blocks, held_by| LeakGroup {
            state,
            stack: orders,
            ty: Some(types.order),
            blocks,
            bytes: blocks * 160,
            held_by,
        };
        let groups = vec![
            group(Reachability::Definite, 10, Vec::new()),
            group(Reachability::Indirect, 2, Vec::new()),
            group(Reachability::Possible, 1, Vec::new()),
            group(Reachability::Reachable, 2, vec!["g_cache.head".into(), "node::next".into()]),
        ];
        (Heap { sites, peak_ns: 900_000, timeline, copies, ad_hoc: Vec::new() }, Leaks { groups })
    }
}
