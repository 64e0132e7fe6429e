//! The recording's file: a header, then checksummed chunks. `docs/file-format.md` describes it.

pub(crate) mod accesses;
mod chunks;
pub(crate) mod frames;
mod ids;
mod output;
mod validate;

pub use output::{Output, OutputError};

use crate::{Process, Profile};
use chunks::{Chunk, Chunks, Damage, Tag};
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

/// Raised only by a change that an older reader would misread. A new field or chunk is no such change.
pub const FORMAT_VERSION: u32 = 1;

/// The profile without its processes.
const TABLES: Tag = *b"TABL";
const PROCESS: Tag = *b"PROC";
/// The number of processes.
const END: Tag = *b"END.";

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a memops recording\n  make one with `memops record -- COMMAND`")]
    NotARecording,
    #[error("it is a perf.data file, not a memops recording\n  convert it with `memops import`")]
    PerfData,
    #[error("it has format version {0}, and this memops reads up to version {FORMAT_VERSION}\n  update memops")]
    Newer(u32),
    #[error("the recording is damaged: {0}\n  copy it again from where it was made, or record again")]
    Damaged(String),
}

pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let tables = || chunks::encode(TABLES, profile);
    let (tables, processes) = std::thread::scope(|scope| {
        // The tables take about as long as a process does.
        let beside = std::thread::Builder::new().spawn_scoped(scope, tables);
        let processes = profile.processes.iter().map(|process| chunks::encode(PROCESS, process));
        let processes: io::Result<Vec<_>> = processes.collect();
        (beside.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(tables), processes)
    });
    let end = chunks::encode(END, &(profile.processes.len() as u64))?;
    let mut parts = [chunks::file_header(FORMAT_VERSION), tables?].into_iter().chain(processes?).chain([end]);
    parts.try_for_each(|part| out.write_all(&part))
}

pub fn open(path: &Path) -> Result<Profile, ReadError> {
    read(&mut BufReader::new(File::open(path)?))
}

/// Reads what is intact. A loss is a warning in `Run::warnings`, and makes the run incomplete.
pub fn read(input: &mut dyn Read) -> Result<Profile, ReadError> {
    let mut chunks = Chunks::start(input)?;
    let mut profile = read_tables(&mut chunks)?;
    let mut first_damage = None;
    let mut promised = None;
    while promised.is_none() {
        let outcome = chunks.next()?.and_then(|chunk| match chunk.tag {
            PROCESS => read_process(&chunk, &profile).map(|process| profile.processes.push(process)),
            END => chunk.decode::<u64>().map(|count| promised = Some(count)),
            _ => Ok(()),
        });
        if let Err(damage) = outcome {
            first_damage.get_or_insert(damage.cause);
            if damage.ends_file {
                break;
            }
        }
    }
    let intact = profile.processes.len() as u64;
    let loss = match (first_damage, promised) {
        (Some(cause), _) => cause,
        (None, Some(count)) if count != intact => format!("it should hold {count} processes"),
        (None, _) => return Ok(profile),
    };
    if intact == 0 {
        return Err(ReadError::Damaged(loss));
    }
    let shown = if intact == 1 { "1 intact process".to_owned() } else { format!("{intact} intact processes") };
    profile.run.complete = false;
    profile.run.warnings.insert(0, format!("the recording is damaged: {loss}\nthe figures cover only its {shown}"));
    Ok(profile)
}

fn read_tables(chunks: &mut Chunks) -> Result<Profile, ReadError> {
    let damaged = |damage: Damage| ReadError::Damaged(damage.cause);
    loop {
        let chunk = chunks.next()?.map_err(damaged)?;
        match chunk.tag {
            TABLES => {
                let profile: Profile = chunk.decode().map_err(damaged)?;
                validate::tables(&profile).map_err(ReadError::Damaged)?;
                return Ok(profile);
            }
            PROCESS | END => return Err(ReadError::Damaged("its tables of types and stacks are missing".into())),
            _ => {}
        }
    }
}

fn read_process(chunk: &Chunk, tables: &Profile) -> Result<Process, Damage> {
    let process = chunk.decode()?;
    validate::process(&process, tables).map_err(|cause| chunk.damage(&cause))?;
    Ok(process)
}
