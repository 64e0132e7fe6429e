//! `memops man`: one page with every command.

use crate::{Cli, terminal};
use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

const CLOSING_SECTIONS: &str = "\
.SH EXIT STATUS
\\fBrecord\\fR ends with its program's status, or 128+N for signal N. Its own failures are 125, a command that cannot
run 126, and one that is not found 127. \\fBcheck\\fR ends with 1 when a budget is broken. Any other failure is 2.
.SH ENVIRONMENT
.TP
\\fBNO_COLOR\\fR, \\fBCLICOLOR_FORCE\\fR
Turn colour off, or on where the output is no terminal.
.TP
\\fBCOLUMNS\\fR
The width of the text.
.TP
\\fBMEMOPS_PAGER\\fR, \\fBPAGER\\fR
The pager for a report that is taller than the terminal. An empty value turns paging off.
.TP
\\fBDEBUGINFOD_URLS\\fR
The servers to ask for missing debug info.
.TP
\\fBDEBUGINFOD_CACHE_PATH\\fR
Where their answers are kept.
.TP
\\fBMEMOPS_SYSTEM_DEBUG_DIR\\fR
The folder to search in place of /usr/lib/debug.
.TP
\\fBXDG_CACHE_HOME\\fR
What memops has learnt from debug info is kept in memops/debuginfo under it. The default is ~/.cache.
";

pub fn run() -> Result<u8> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let mut page = Vec::new();
    let man = Man::new(cli.clone());
    for render in
        [Man::render_title, Man::render_name_section, Man::render_synopsis_section, Man::render_description_section]
    {
        render(&man, &mut page)?;
    }
    for command in cli.get_subcommands() {
        let (man, mut sections) = (Man::new(command.clone()), Vec::new());
        for render in [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section] {
            render(&man, &mut sections)?;
        }
        let subsections = String::from_utf8(sections)?.replace(".SH ", ".SS ");
        page.extend(format!(".SH \"MEMOPS {}\"\n{subsections}", command.get_name().to_uppercase()).bytes());
    }
    page.extend(CLOSING_SECTIONS.bytes());
    terminal::print(page)?;
    Ok(0)
}
