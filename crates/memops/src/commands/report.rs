//! `memops report`.

use super::stack_args::StackArgs;
use super::{DEFAULT_RECORDING, input_arguments, open_recording};
use crate::terminal;
use anyhow::Result;
use memops_analysis as analysis;
use memops_analysis::Query;
use memops_analysis::tree::Direction;
use memops_profile::Profile;
use memops_report::{Options, render};
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum View {
    /// What to fix, ranked
    Summary,
    /// One flat ranking of type::member
    Members,
    /// Layouts, with the counts of each member
    Types,
    /// Cache lines that threads fight over
    Sharing,
    /// Better layouts, with their predicted gain
    Advice,
    /// Who allocates, and what is live at the peak
    Heap,
    /// What is lost, and what holds the rest
    Leaks,
    /// Who waited for which lock, and behind whom
    Locks,
    /// What the allocator did, and why memory stays resident
    Malloc,
    /// Self and total samples by function
    Cpu,
    /// The accesses that have no name, by function and reason
    Unknown,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Tree {
    /// From main down through its callees
    TopDown,
    /// From the innermost frames up through their callers
    #[value(alias = "bottom-up")]
    Callers,
}

#[derive(clap::Args)]
pub struct Args {
    /// [default: summary, or types with -C]
    view: Option<View>,
    /// The recording
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_RECORDING)]
    input: PathBuf,
    /// Only this type: alone, in arrays, and embedded in others
    #[arg(short = 'C', long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// Expand nested types, whole stacks and histograms
    #[arg(short = 'E', long)]
    expand: bool,
    /// What to rank by, such as misses, writes or peak; a wrong key lists the view's own
    #[arg(long, value_name = "KEY")]
    sort: Option<String>,
    /// Show the first N entries
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    stacks: StackArgs,
    /// Show stacks as a tree
    #[arg(long)]
    tree: Option<Tree>,
    /// Only this process
    #[arg(long, value_name = "PID")]
    process: Option<u32>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let mut profile = open_recording(&args.input)?;
    let mut context = input_arguments(&args.input);
    if let Some(pid) = args.process {
        analysis::select_process(&mut profile, pid)?;
        context.extend(["--process".into(), pid.to_string()]);
    }
    let view = args.view.unwrap_or(if args.type_name.is_some() { View::Types } else { View::Summary });
    let options =
        Options { json: args.json, top: args.top, expand: args.expand, context, ..terminal::stdout_options() };
    let text = show(view, &profile, &args.query()?, &options);
    // The summary has the warnings in it. Any other figure of a partial recording must not pass for the whole.
    if view != View::Summary {
        terminal::warn_if_incomplete(&profile);
    }
    terminal::page(&text?, &options)?;
    Ok(0)
}

fn show(view: View, profile: &Profile, query: &Query, options: &Options) -> Result<String> {
    Ok(match view {
        View::Summary => render(analysis::summary::view(profile, query)?, options),
        View::Members => render(analysis::members::view(profile, query)?, options),
        View::Types => render(analysis::types::view(profile, query)?, options),
        View::Heap => render(analysis::heap::view(profile, query)?, options),
        View::Leaks => render(analysis::leaks::view(profile, query)?, options),
        View::Locks => render(analysis::locks::view(profile, query)?, options),
        View::Malloc => render(analysis::malloc::view(profile, query)?, options),
        View::Sharing => render(analysis::sharing::view(profile, query)?, options),
        View::Advice => render(analysis::advice::view(profile, query)?, options),
        View::Cpu => render(analysis::cpu::view(profile, query)?, options),
        View::Unknown => render(analysis::unknown::view(profile, query)?, options),
    }?)
}

impl Args {
    fn query(&self) -> Result<Query> {
        let tree = self.tree.map(|tree| match tree {
            Tree::TopDown => Direction::TopDown,
            Tree::Callers => Direction::Callers,
        });
        Ok(Query {
            type_name: self.type_name.clone(),
            sort: self.sort.clone(),
            tree,
            expand: self.expand,
            ..self.stacks.query()?
        })
    }
}
