//! `report cpu`.

use crate::table::{Cell, Column, Table};
use crate::{Page, Show, parts};
use memops_analysis::cpu::Cpu;
use memops_analysis::tree::Direction;
use memops_analysis::words;
use memops_profile::SampleSource;

const SHOWN: usize = 25;

impl Show for Cpu<'_> {
    fn text(&self, page: &mut Page) {
        match &self.tree {
            _ if self.samples == 0 => page.line("No sample was taken: the program used too little CPU time."),
            _ if self.functions.is_empty() => page.line("No function matches the filter."),
            Some(nodes) => {
                let top_down = self.direction == Some(Direction::TopDown);
                page.heading(if top_down {
                    "Samples by function, with callees"
                } else {
                    "Samples by function, with callers"
                });
                parts::tree(page, nodes, &words::count);
            }
            None => functions(page, self),
        }
        page.blank();
        let Some(sampling) = self.sampling.filter(|_| self.samples > 0) else { return };
        let names: Vec<_> = sampling.events.iter().map(|event| event.name.as_str()).collect();
        let meaning = if sampling.source == SampleSource::Time { ", which stand for time on a CPU" } else { "" };
        page.note(format!("{} ({}){meaning}.", words::plural(self.samples, "sample"), names.join(", ")));
        if self.tree.is_none() {
            let command = page.command(&["cpu", "--tree", "callers"]);
            page.note(format!("`{command}` or `--tree top-down` shows a tree; `--filter FUNCTION` roots it."));
        }
    }

    fn cut(&mut self, top: usize) {
        self.functions.truncate(top);
    }
}

fn functions(page: &mut Page, cpu: &Cpu) {
    page.heading(format!("Functions by {} samples", cpu.sorted_by));
    let shown = page.top(&cpu.functions, SHOWN);
    let counts = [Column::right("samples").spare(), Column::right("self"), Column::right("total")];
    let mut table = Table::new(counts.into_iter().chain([Column::left("function"), Column::left("busiest line")]));
    for entry in shown {
        let share = |samples| if samples == 0 { parts::count(0) } else { words::percent(samples, cpu.samples).into() };
        let ranked_by = if cpu.sorted_by == "total" { entry.total } else { entry.own };
        let counts = [parts::count(ranked_by), share(entry.own), share(entry.total)];
        let name = Cell::Function(&entry.function);
        table.row(counts.into_iter().map(Cell::Fixed).chain([name, Cell::Location(entry.busiest)]));
    }
    table.write(page, 0);
    page.more(shown.len(), cpu.functions.len(), "function");
}
