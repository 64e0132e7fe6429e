//! Long C++ and Rust names, made short enough to read. JSON always has the full name.

/// Template arguments that are nearly always the default.
const DEFAULT_ARGUMENTS: &[&str] = &[
    "std::allocator<",
    "std::char_traits<",
    "std::default_delete<",
    "std::equal_to<",
    "std::hash<",
    "std::less<",
    "(__gnu_cxx::_Lock_policy)",
    "alloc::alloc::Global",
    "std::hash::random::RandomState",
];
const CLOSURES: &[&str] = &["::{{closure}}", "::{closure", "::{async_", "::{lambda", "::<lambda"];
const RUST_LIBRARIES: &[&str] = &["alloc", "core", "hashbrown"];

/// A type or a place in at most `width` characters: without default arguments, then without namespaces, then
/// without its innermost arguments, then without the members on the way to the last, and at last without its middle.
/// A file loses its folder.
pub fn shorten(name: &str, width: usize) -> String {
    let fits = |name: &str| name.chars().count() <= width;
    let tidy = tidy(name);
    if fits(&tidy) {
        return tidy;
    }
    let in_folder = tidy.split_once('/').filter(|(before, _)| before.is_empty() || before.ends_with(' '));
    if let Some((before, path)) = in_folder {
        return cut_middle(&format!("{before}{}", file(path)), width);
    }
    let mut name = map_paths(&tidy, last_type_of);
    for depth in (1..=4).rev() {
        if fits(&name) {
            return name;
        }
        name = elide_arguments(&name, depth);
    }
    let (owner, path) = name.rsplit_once("::").unwrap_or_default();
    let tails = path.match_indices('.').map(|(at, _)| format!("{owner}::…{}", &path[at + 1..]));
    [name.clone()].into_iter().chain(tails).find(|name| fits(name)).unwrap_or_else(|| cut_middle(&name, width))
}

/// What to type after `-C` for this type. A long template goes without its arguments, which selects all its instances.
pub fn handle(name: &str) -> &str {
    const LONGEST: usize = 40;
    name.split_once('<').filter(|_| name.len() > LONGEST && name.ends_with('>')).map_or(name, |(template, _)| template)
}

/// The name as it is written in source code.
pub fn tidy(name: &str) -> String {
    let name =
        name.replace("std::__cxx11::", "std::").replace("std::__1::", "std::").replace("(anonymous namespace)::", "");
    let name = without_default_arguments(&name).replace(" >", ">").replace("std::basic_string<char>", "std::string");
    map_paths(&name, |path, _| {
        let mut segments = path.split("::");
        let (root, module) = (segments.next().unwrap_or_default(), segments.next().unwrap_or_default());
        let is_rust = RUST_LIBRARIES.contains(&root) || root == "std" && module.starts_with(char::is_lowercase);
        let type_start =
            path.match_indices("::").map(|(at, _)| at + 2).find(|&at| path[at..].starts_with(char::is_uppercase));
        type_start.filter(|_| is_rust).map_or(path, |at| &path[at..])
    })
}

/// A function as `name()`, or a closure as `name::{closure}`, in at most `width` characters.
pub fn function(name: &str, width: usize) -> String {
    // Stripped code goes by its place, such as `libfoo.so+0x1a40`.
    if name.contains("+0x") || name.starts_with("0x") {
        return cut_middle(name, width);
    }
    let closure = CLOSURES.iter().filter_map(|mark| name.find(mark)).min();
    let closure = closure.filter(|&at| name[..at].matches('<').count() <= name[..at].matches('>').count());
    let (name, ending) = closure.map_or((name, "()"), |at| (&name[..at], "::{closure}"));
    let room = width.saturating_sub(ending.len());
    let mut name = tidy(without_parameters(name));
    // Rust writes an inherent method as `<Type>::method`.
    if let Some(inside) = name.strip_prefix('<')
        && let Some((owner, rest)) = argument_end(inside).map(|end| inside.split_at(end))
        && owner.starts_with(char::is_alphabetic)
        && !owner.contains(" as ")
        && let Some(method) = rest.strip_prefix('>')
    {
        name = format!("{owner}{method}");
    }
    if name.chars().count() > room {
        name = bare_function(&name);
    }
    while name.chars().count() > room
        && let Some((_, rest)) = name.split_once("::")
    {
        name = rest.to_owned();
    }
    cut_middle(&name, room) + ending
}

/// A function's qualified name without its return type, its template arguments and its parameters.
pub fn bare_function(name: &str) -> String {
    let name = without_parameters(name);
    let (name, operator) = name.find("operator").map_or((name, ""), |at| name.split_at(at));
    // Rust writes a method as `<Type as Trait>::method` or `<Type>::method`.
    let name = match name.strip_prefix('<').zip(argument_end(name.get(1..).unwrap_or_default())) {
        Some((inside, end)) => {
            let owner = inside[..end].split(" as ").next().unwrap_or_default();
            format!("{owner}{}", inside.get(end + 1..).unwrap_or_default())
        }
        None => name.replace("(anonymous namespace)::", ""),
    };
    let name = elide_arguments(&name, 1).replace("::<…>", "").replace("<…>", "");
    let start = if name.contains(['{', '(']) { 0 } else { name.rfind(' ').map_or(0, |space| space + 1) };
    format!("{}{operator}", &name[start..])
}

/// The last part of a path, and its folder too where many files have that name.
pub fn file(path: &str) -> &str {
    let parts = if path.ends_with("/mod.rs") { 2 } else { 1 };
    let mut slashes = path.bytes().enumerate().rev().filter(|&(_, byte)| byte == b'/');
    slashes.nth(parts - 1).map_or(path, |(at, _)| &path[at + 1..])
}

pub fn cut_middle(text: &str, width: usize) -> String {
    let length = text.chars().count();
    if length <= width {
        return text.to_owned();
    }
    let head = width.saturating_sub(1) / 2;
    let tail = width.saturating_sub(1) - head;
    text.chars().take(head).chain(['…']).chain(text.chars().skip(length - tail)).collect()
}

/// Whether all of `text` matches `pattern`, in which `*` stands for any text.
pub fn matches_wildcards(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

fn without_parameters(name: &str) -> &str {
    let name = name.split(" [clone ").next().unwrap_or(name);
    let trimmed = name.trim_end_matches(['&', ' ']).trim_end_matches(" const");
    if !trimmed.ends_with(')') {
        return name;
    }
    let mut depth = 0;
    let opening = trimmed.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    });
    opening.filter(|&at| at > 0).map_or(name, |at| &trimmed[..at])
}

/// Where the argument that `text` starts with ends: at a comma or a closing bracket.
fn argument_end(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut previous = ' ';
    text.find(|c| {
        let closes = c == '>' && previous != '-' || c == ')';
        previous = c;
        depth += i32::from(c == '<' || c == '(') - i32::from(closes);
        depth < 0 || depth == 0 && c == ','
    })
}

fn without_default_arguments(mut name: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = name.split_once(", ") {
        kept.push_str(before);
        let is_default = DEFAULT_ARGUMENTS.iter().any(|default| after.starts_with(default));
        match is_default.then(|| argument_end(after)).flatten() {
            Some(end) => name = &after[end..],
            None => {
                kept.push_str(", ");
                name = after;
            }
        }
    }
    kept + name
}

/// Replaces each list of arguments that is `depth` deep by `<…>`.
fn elide_arguments(name: &str, depth: usize) -> String {
    let mut short = String::new();
    let mut level = 0usize;
    let mut previous = ' ';
    for c in name.chars() {
        if c == '>' && previous != '-' {
            level = level.saturating_sub(1);
        }
        if level < depth {
            short.push(c);
        }
        if c == '<' {
            level += 1;
            short.extend((level == depth).then_some('…'));
        }
        previous = c;
    }
    short
}

/// Rewrites each path such as `a::b::C`. `rewrite` is told whether the path ends the name.
fn map_paths(name: &str, rewrite: impl for<'a> Fn(&'a str, bool) -> &'a str) -> String {
    let in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut rewritten = String::new();
    let mut rest = name;
    while !rest.is_empty() {
        let (path, after) = rest.split_at(rest.find(|c| !in_path(c)).unwrap_or(rest.len()));
        let (gap, after) = after.split_at(after.find(in_path).unwrap_or(after.len()));
        rewritten.push_str(rewrite(path, !gap.starts_with(['<', '>', ',', ' ', ')', ';', ']', '*', '&'])));
        rewritten.push_str(gap);
        rest = after;
    }
    rewritten
}

/// Drops the namespace. At the end of a name, the last segment may be a member, so the one before it stays.
fn last_type_of(path: &str, ends_name: bool) -> &str {
    if path.starts_with("::") {
        return path;
    }
    path.rmatch_indices("::").nth(usize::from(ends_name)).map_or(path, |(at, _)| &path[at + 2..])
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRING: &str = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";

    #[test]
    fn defaults_and_library_paths_go_first() {
        assert_eq!(tidy(&format!("std::vector<{STRING}, std::allocator<{STRING} > >")), "std::vector<std::string>");
        assert_eq!(tidy("alloc::vec::Vec<app::Body, alloc::alloc::Global>"), "Vec<app::Body>");
        assert_eq!(tidy("std::sync::poison::mutex::Mutex<u64>"), "Mutex<u64>");
        assert_eq!(tidy("std::_Rb_tree_node_base::_M_left"), "std::_Rb_tree_node_base::_M_left");
    }

    #[test]
    fn a_place_keeps_its_type_and_member() {
        let place = "std::_Rb_tree_node<std::pair<const int, bank::Account> >::_M_left";
        assert_eq!(shorten(place, 50), "_Rb_tree_node<pair<const int, Account>>::_M_left");
        assert_eq!(shorten(place, 30), "_Rb_tree_node<…>::_M_left");
        assert_eq!(shorten("Node<int>::storage.value.first", 26), "Node<…>::…value.first");
        assert_eq!(shorten("the data of /usr/lib/libz.so.1", 24), "the data of libz.so.1");
        assert_eq!(shorten("app::model::Body::mass", 12), "Body::mass");
        assert!((1..70).all(|width| shorten(place, width).chars().count() <= width));
    }

    #[test]
    fn functions_lose_their_parameters() {
        assert_eq!(function("geo::Circle::area(int (*)(void)) const", 40), "geo::Circle::area()");
        assert_eq!(function("geo::Circle::area(int) const", 15), "Circle::area()");
        assert_eq!(function("app::Shop::work::{{closure}}::{{closure}}", 20), "work::{closure}");
        assert_eq!(function("main::{lambda(int)#1}::operator()(int) const", 40), "main::{closure}");
        assert_eq!(function("<app::Grid<f32>>::new", 40), "app::Grid<f32>::new()");
        assert_eq!(function("libz.so+0x1a40", 40), "libz.so+0x1a40");
        assert_eq!(function("<u32 as Ord>::cmp", 40), "<u32 as Ord>::cmp()");
        assert_eq!(bare_function("void ns::sort<int>(int*, int*)"), "ns::sort");
        assert_eq!(bare_function("<app::Grid<f32> as core::ops::Drop>::drop"), "app::Grid::drop");
        assert_eq!(bare_function("Key::operator<(Key const&) const"), "Key::operator<");
    }

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(matches_wildcards("lua*_re*c_", "luaM_realloc_"));
        assert!(matches_wildcards("*", ""));
        assert!(!matches_wildcards("ab*ba", "aba"));
        assert!(!matches_wildcards("malloc", "xmalloc"));
    }
}
