//! A thread's `stat` file.

pub struct Stat {
    /// The letter that `ps` shows.
    pub state: char,
    pub parent: u32,
    /// In clock ticks since the boot.
    pub started: u64,
    pub first_stack_pointer: u64,
}

impl Stat {
    pub fn of(tid: u32) -> Option<Self> {
        let line = std::fs::read(format!("/proc/{tid}/task/{tid}/stat")).ok()?;
        // The name before these fields may hold anything.
        let fields: Vec<_> =
            str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace().collect();
        Some(Self {
            state: fields.first()?.parse().ok()?,
            parent: fields.get(1)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
            first_stack_pointer: fields.get(25)?.parse().ok()?,
        })
    }
}
