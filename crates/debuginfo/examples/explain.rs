//! Prints the evidence for each address on standard input, to set beside a disassembly.
//!
//! `objdump -d BINARY | cargo run -p memops-debuginfo --example explain -- BINARY`

use memops_debuginfo::{Finder, Module, Operand, Pointee};
use std::io::{BufRead, Write};

fn describe(module: &Module, pointee: &Pointee) -> String {
    let index = pointee.index.map(|index| format!(" + {}n", index.stride)).unwrap_or_default();
    let (array, outside) = (if pointee.in_array { "[]" } else { "" }, if pointee.inside { "" } else { ", outside" });
    format!("{}{array} + {}{index} ({:?}{outside})", module.ty(pointee.ty).name, pointee.offset, pointee.source)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: explain BINARY")?;
    let module = Module::open(path.as_ref(), &Finder::from_env(Vec::new()))?;
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    for line in std::io::stdin().lock().lines() {
        let line = line?;
        let address = line.split(':').next().and_then(|address| u64::from_str_radix(address.trim(), 16).ok());
        let pointees = address.map(|address| module.evidence(address, Operand::Memory).pointees).unwrap_or_default();
        let views: Vec<String> = pointees.iter().map(|pointee| describe(&module, pointee)).collect();
        writeln!(out, "{line}{}{}", if views.is_empty() { "" } else { "\t=> " }, views.join(" | "))?;
    }
    module.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}
