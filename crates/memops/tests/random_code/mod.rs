//! A seeded generator of x86-64 instruction sequences whose results the architecture defines.

mod templates;

use std::arch::is_x86_feature_detected as has;

const SEQUENCES: usize = 250;
const PIECES: usize = 14;
const DEEPEST_NESTING: usize = 2;

/// Each register's names at 8, 4, 2 and 1 bytes. The first seven need no REX prefix in an address.
const REGISTERS: [[&str; 4]; 15] = [
    ["%rax", "%eax", "%ax", "%al"],
    ["%rbx", "%ebx", "%bx", "%bl"],
    ["%rcx", "%ecx", "%cx", "%cl"],
    ["%rdx", "%edx", "%dx", "%dl"],
    ["%rsi", "%esi", "%si", "%sil"],
    ["%rdi", "%edi", "%di", "%dil"],
    ["%rbp", "%ebp", "%bp", "%bpl"],
    ["%r8", "%r8d", "%r8w", "%r8b"],
    ["%r9", "%r9d", "%r9w", "%r9b"],
    ["%r10", "%r10d", "%r10w", "%r10b"],
    ["%r11", "%r11d", "%r11w", "%r11b"],
    ["%r12", "%r12d", "%r12w", "%r12b"],
    ["%r13", "%r13d", "%r13w", "%r13b"],
    ["%r14", "%r14d", "%r14w", "%r14b"],
    ["%r15", "%r15d", "%r15w", "%r15b"],
];
const WITHOUT_REX: usize = 7;
/// %rax to %rdx, which some instructions use without naming them.
const IMPLICIT: usize = 4;
const CONDITIONS: [&str; 16] = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

pub struct Program {
    pub sequences: Vec<String>,
}

impl Program {
    pub fn generate(seed: u64) -> Self {
        let mut families =
            vec![templates::INTEGER, templates::FLAGS, templates::CONTROL, templates::STRINGS, templates::SSE_AND_X87];
        families.extend((has!("bmi2") && has!("adx")).then_some(templates::BMI2_AND_ADX));
        families.extend(has!("avx2").then_some(templates::AVX2));
        families.extend(has_avx512().then_some(templates::AVX512));
        let mut generator =
            Generator { random: fastrand::Rng::with_seed(seed), templates: families.concat(), labels: 0 };
        Self { sequences: (0..SEQUENCES).map(|_| generator.pieces(PIECES, 0)).collect() }
    }

    /// The file that `driver.c` is linked with.
    pub fn assembly(&self) -> String {
        let (load, store) = (
            move_state(|memory, register| format!("{memory}, {register}")),
            move_state(|memory, register| format!("{register}, {memory}")),
        );
        let mut text = format!(
            ".text\n.globl run_sequence, sequences\nrun_sequence:\n\
             push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rdi\n\
             pushq flags(%rip); popfq\n{load}call *(%rsp)\n{store}pushfq; popq flags(%rip)\n\
             pop %rdi; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n"
        );
        for (index, sequence) in self.sequences.iter().enumerate() {
            text += &format!("sequence_{index}:\n{sequence}\nret\n");
        }
        text += ".data\nsequences:\n";
        text.extend((0..self.sequences.len()).map(|index| format!(".quad sequence_{index}\n")));
        // The spare stack has room for a signal frame.
        text + ".quad 0\n.bss\n.balign 16\n.skip 65536\nstack_top:\nsaved_stack: .skip 8\n.section .note.GNU-stack\n"
    }
}

fn has_avx512() -> bool {
    has!("avx512bw") && has!("avx512vl")
}

/// Moves between the driver's variables and every register that this processor has.
fn move_state(operands: impl Fn(String, String) -> String) -> String {
    let (instruction, kind, count) = match (has_avx512(), has!("avx2")) {
        (true, _) => ("vmovdqu64", "zmm", 32),
        (_, true) => ("vmovdqu", "ymm", 16),
        _ => ("movdqu", "xmm", 16),
    };
    let line = |instruction: &str, array: &str, offset: usize, register: String| {
        format!("{instruction} {}\n", operands(format!("{array} + {offset}(%rip)"), register))
    };
    let general = REGISTERS.iter().enumerate().map(|(n, names)| line("mov", "registers", 8 * n, names[0].to_owned()));
    let vectors = (0..count).map(|n| line(instruction, "vectors", 64 * n, format!("%{kind}{n}")));
    let masks = (0..8).filter(|_| has_avx512()).map(|n| line("kmovq", "vectors", 2048 + 8 * n, format!("%k{n}")));
    general.chain(vectors).chain(masks).collect()
}

struct Generator {
    random: fastrand::Rng,
    templates: Vec<&'static str>,
    labels: usize,
}

/// A memory operand, with the flag-preserving instructions that go around its use.
#[derive(Default)]
struct Memory {
    before: String,
    operand: String,
    after: String,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn pieces(&mut self, count: usize, depth: usize) -> String {
        (0..count).map(|_| self.piece(depth)).collect::<Vec<_>>().join("\n")
    }

    fn piece(&mut self, depth: usize) -> String {
        let template = self.templates[self.random.usize(..self.templates.len())];
        let usable = if template.contains("<h>") { WITHOUT_REX } else { REGISTERS.len() };
        let mut free: Vec<usize> =
            (0..usable).filter(|&n| !REGISTERS[n].iter().any(|name| template.contains(name))).collect();
        self.random.shuffle(&mut free);
        let memory = match (template.contains("<m>"), template.contains("<n>")) {
            (false, false) => Memory::default(),
            (_, aligned) => self.memory(&free, aligned),
        };
        let mut text = self.fill(template, &free).replace("<m>", &memory.operand).replace("<n>", &memory.operand);
        while text.contains("<*>") {
            let count = if depth < DEEPEST_NESTING { self.random.usize(1..4) } else { 0 };
            text = text.replacen("<*>", &self.pieces(count, depth + 1), 1);
        }
        format!("{}{text}{}", memory.before, memory.after)
    }

    /// The first three of `free` are the registers `a`, `b` and `c`.
    fn fill(&mut self, template: &str, free: &[usize]) -> String {
        let width = self.random.usize(..4);
        self.labels += 1;
        let mut text = template.replace("<f>", self.pick(&["cmp<s> <a>, <b>", "add<s> <g>, <c>", "test<s> <b>, <c>"]));
        for (letter, &register) in ["a", "b", "c"].iter().zip(free) {
            for (suffix, width) in [("", width), ("q", 0), ("d", 1), ("w", 2), ("b", 3)] {
                text = text.replace(&format!("<{letter}{suffix}>"), REGISTERS[register][width]);
            }
        }
        let values = [
            ("<s>", ["q", "l", "w", "b"][width].to_owned()),
            ("<h>", self.pick(&["%ah", "%bh", "%ch", "%dh"]).to_owned()),
            ("<g>", format!("buffer + {}(%rip)", self.random.usize(1024..2048))),
            ("<i>", self.random.usize(..64).to_string()),
            ("<cc>", self.pick(&CONDITIONS).to_owned()),
            ("<alu>", self.pick(&["add", "sub", "and", "or", "xor", "cmp", "adc", "sbb"]).to_owned()),
            ("<x>", self.random.usize(..16).to_string()),
            ("<y>", self.random.usize(..16).to_string()),
            ("<X>", self.random.usize(..32).to_string()),
            ("<Y>", self.random.usize(..32).to_string()),
            ("<k>", self.random.usize(1..8).to_string()),
            ("<L>", format!(".L{}_", self.labels)),
        ];
        values.iter().fold(text, |text, (placeholder, value)| text.replace(placeholder, value))
    }

    fn memory(&mut self, free: &[usize], aligned: bool) -> Memory {
        let step = if aligned { 64 } else { 1 };
        let (offset, displacement) = (self.random.usize(1024..2048) / step * step, self.pick(&[0, 64, -64, 512]));
        // Half of the time the address is in a register that is also an operand.
        let (base, index) = if self.random.bool() { (free[0], free[1]) } else { (self.pick(&free[2..]), free[0]) };
        let ([base, ..], [index, index_low, _, index_byte]) = (REGISTERS[base], REGISTERS[index]);
        let point = format!("lea buffer + {offset}(%rip), {base}; ");
        let private = free[3..].iter().find(|&&register| register >= IMPLICIT).map(|&register| REGISTERS[register][0]);
        match (self.random.usize(..4), private) {
            // The heap's address differs from run to run, so it must reach no result.
            (0, Some(base)) => Memory {
                before: format!("mov {base}, buffer + {}(%rip); mov heap(%rip), {base}; ", offset + 4096),
                operand: format!("{offset}({base})"),
                after: format!("; mov buffer + {}(%rip), {base}", offset + 4096),
            },
            (1, _) if !aligned => Memory {
                before: format!("movzbl {index_byte}, {index_low}; {point}"),
                operand: format!("{displacement}({base},{index},{})", self.pick(&[1, 2, 4, 8])),
                ..Memory::default()
            },
            (2, _) => Memory { operand: format!("buffer + {offset}(%rip)"), ..Memory::default() },
            _ => Memory { before: point, operand: format!("{displacement}({base})"), ..Memory::default() },
        }
    }
}
