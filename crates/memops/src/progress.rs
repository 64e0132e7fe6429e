//! A sign of life during long work.

use crate::terminal;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Quick work shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Shows what is going on and for how long, on stderr if that is a terminal, until it is dropped.
///
/// It takes over the terminal's present line, so it starts only once a recorded program has ended.
pub struct Progress {
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn start(task: &'static str) -> Self {
        let (stop, stopped) = mpsc::channel();
        let started = Instant::now();
        let tick = move || {
            let mut wait = DELAY;
            // The program may have left a line unfinished, which must not be erased.
            let mut start_of_line = "\n";
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let _ = write!(io::stderr(), "{start_of_line}memops: {task}… {:.1} s", started.elapsed().as_secs_f32());
                (wait, start_of_line) = (TICK, CLEAR_LINE);
            }
            if wait == TICK {
                let _ = write!(io::stderr(), "{CLEAR_LINE}");
            }
        };
        let thread = terminal::is_capable(&io::stderr()).then(|| thread::Builder::new().spawn(tick).ok()).flatten();
        Self { ticker: thread.map(|thread| (stop, thread)) }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.ticker.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
