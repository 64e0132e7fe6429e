//! Random struct definitions, and random ways into them.

use crate::random::Random;

const SCALARS: &[&str] = &["char", "short", "int", "unsigned", "long", "long", "float", "double"];

#[derive(Clone, Copy)]
enum Element {
    Scalar(&'static str),
    Struct(usize),
}

#[derive(Clone, Copy)]
struct Member {
    element: Element,
    count: Option<usize>,
}

/// Struct `n` is named `sN`, and its member `k` is `sN_K`. A struct embeds only earlier ones.
pub struct Structs(Vec<Vec<Member>>);

/// One scalar inside a struct.
pub struct Leaf {
    /// The C syntax that follows the struct: `s2_1[(i + 1) % 3].s0_0`.
    pub expression: String,
    /// The struct and the member's name at each step, outermost first.
    pub steps: Vec<(usize, String)>,
}

/// A struct that is a direct member of another.
pub struct Embedded {
    pub name: String,
    pub ty: usize,
}

impl Structs {
    pub fn new(random: &mut Random) -> Self {
        let mut structs: Vec<Vec<Member>> = Vec::new();
        for index in 0..random.between(3, 6) {
            // Twins have one layout under two names, which tempts a compiler to share their code.
            let members = if index > 0 && random.one_in(4) {
                structs[random.between(0, index - 1)].clone()
            } else {
                (0..random.between(2, 7)).map(|_| random_member(random, index)).collect()
            };
            structs.push(members);
        }
        Self(structs)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn definitions(&self) -> String {
        let mut text = String::new();
        for (index, members) in self.0.iter().enumerate() {
            text += &format!("struct s{index} {{");
            for (position, member) in members.iter().enumerate() {
                let element = match member.element {
                    Element::Scalar(name) => name.to_owned(),
                    Element::Struct(inner) => format!("struct s{inner}"),
                };
                let bounds = member.count.map_or(String::new(), |count| format!("[{count}]"));
                text += &format!(" {element} s{index}_{position}{bounds};");
            }
            text += " };\n";
        }
        text
    }

    /// Array indices are constants, or depend on a variable `i` that is never negative.
    pub fn leaf(&self, random: &mut Random, mut ty: usize) -> Leaf {
        let mut leaf = Leaf { expression: String::new(), steps: Vec::new() };
        loop {
            let position = random.between(0, self.0[ty].len() - 1);
            let member = self.0[ty][position];
            let name = format!("s{ty}_{position}");
            leaf.expression += &name;
            leaf.steps.push((ty, name));
            if let Some(count) = member.count {
                let index = random.between(0, count - 1);
                leaf.expression +=
                    &if random.one_in(2) { format!("[{index}]") } else { format!("[(i + {index}) % {count}]") };
            }
            match member.element {
                Element::Scalar(_) => return leaf,
                Element::Struct(inner) => ty = inner,
            }
            leaf.expression.push('.');
        }
    }

    pub fn embedded(&self, random: &mut Random, ty: usize) -> Option<Embedded> {
        let choices: Vec<_> = (self.0[ty].iter().enumerate())
            .filter_map(|(position, member)| match (member.element, member.count) {
                (Element::Struct(inner), None) => Some((position, inner)),
                _ => None,
            })
            .collect();
        let (position, inner) = (!choices.is_empty()).then(|| random.pick(&choices))?;
        Some(Embedded { name: format!("s{ty}_{position}"), ty: inner })
    }
}

fn random_member(random: &mut Random, earlier: usize) -> Member {
    if earlier > 0 && random.one_in(4) {
        let element = Element::Struct(random.between(0, earlier - 1));
        return Member { element, count: random.one_in(4).then(|| random.between(2, 3)) };
    }
    Member { element: Element::Scalar(random.pick(SCALARS)), count: random.one_in(4).then(|| random.between(2, 24)) }
}
