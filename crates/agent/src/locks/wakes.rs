//! Who woke whom. The kernel does not say, so a waker leaves a notice, and a thread that wakes takes the oldest for
//! its word.

use crate::arch;
use crate::sync::Mutex;

const BOARDS: usize = 64;
const NOTICES: usize = 8;
/// A wait may begin this many ticks after the notice of the call that ends it. An older one was another process's.
const SLOW_WAKER: u64 = 500;

#[derive(Clone, Copy)]
pub struct Notice {
    pub word: u64,
    /// The word on which requeued threads wait from then on, or zero.
    pub onward: u64,
    pub tick: u64,
    pub tid: u32,
    pub stack: u32,
    /// How many more threads may take it.
    pub left: u32,
}

const BLANK: Notice = Notice { word: 0, onward: 0, tick: 0, tid: 0, stack: 0, left: 0 };

static POSTED: [Mutex<[Notice; NOTICES]>; BOARDS] = [const { Mutex::new([BLANK; NOTICES]) }; BOARDS];

fn board(word: u64) -> &'static Mutex<[Notice; NOTICES]> {
    &POSTED[arch::hash(word) as usize % BOARDS]
}

pub fn forget() {
    // SAFETY: a forked child has one thread, all of the array is mutable inside, and zeros are a free and blank board.
    unsafe { (&raw const POSTED).cast_mut().write_bytes(0, 1) };
}

impl Notice {
    /// Comes before the system call, since the woken thread may run before that returns.
    pub fn post(self) {
        if let Some(slot) = board(self.word).lock().iter_mut().min_by_key(|old| (old.left > 0, old.tick)) {
            *slot = self;
        }
    }

    /// Takes back what was meant for more threads than the call reached.
    pub fn settle(self, reached: u32) {
        let is_this = |posted: &&mut Notice| (posted.word, posted.tick, posted.tid) == (self.word, self.tick, self.tid);
        if reached < self.left
            && let Some(posted) = board(self.word).lock().iter_mut().find(is_this)
        {
            posted.left = posted.left.saturating_sub(self.left - reached);
        }
    }
}

/// The wake-up of a thread that began to wait for this word at this time.
pub fn take(word: u64, since: u64) -> Option<Notice> {
    let first = take_one(word, since)?;
    (first.onward != 0).then(|| take_one(first.onward, first.tick)).flatten().or(Some(first))
}

fn take_one(word: u64, since: u64) -> Option<Notice> {
    let mut notices = board(word).lock();
    let fits = |notice: &&mut Notice| notice.word == word && notice.left > 0 && notice.tick + SLOW_WAKER >= since;
    let notice = notices.iter_mut().filter(fits).min_by_key(|notice| (notice.tick < since, notice.tick))?;
    notice.left -= 1;
    Some(Notice { tick: notice.tick.max(since), ..*notice })
}
