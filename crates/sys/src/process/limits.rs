//! Resource limits, of this process and of others.

/// Returns the limit before, or no limit if the process's cannot be read.
fn swap_limit(pid: u32, resource: libc::__rlimit_resource_t, new: Option<&libc::rlimit>) -> libc::rlimit {
    let mut old = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: both pointers are valid, or the first is null.
    unsafe { libc::prlimit(pid as i32, resource, new.map_or(std::ptr::null(), std::ptr::from_ref), &mut old) };
    old
}

/// Whether this process has no soft limit on a resource.
pub(crate) fn is_unlimited(resource: libc::__rlimit_resource_t) -> bool {
    swap_limit(0, resource, None).rlim_cur == libc::RLIM_INFINITY
}

/// Lets this process open as many files as it is allowed to.
pub fn raise_file_limit() {
    let limit = swap_limit(0, libc::RLIMIT_NOFILE, None);
    swap_limit(0, libc::RLIMIT_NOFILE, Some(&libc::rlimit { rlim_cur: limit.rlim_max, ..limit }));
}

/// Makes the most of a limit on this process's address space, which was meant for the program.
pub fn fit_address_space() {
    let limit = swap_limit(0, libc::RLIMIT_AS, None);
    swap_limit(0, libc::RLIMIT_AS, Some(&libc::rlimit { rlim_cur: limit.rlim_max, ..limit }));
    if limit.rlim_max != libc::RLIM_INFINITY {
        // SAFETY: the call takes only numbers. Each further arena would reserve 64 MiB.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Another process's limits on its address space and its data, raised as far as they go until this is dropped.
pub struct LiftedLimits {
    pid: u32,
    before: [(libc::__rlimit_resource_t, libc::rlimit); 2],
}

impl LiftedLimits {
    pub fn of(pid: u32) -> Self {
        let before = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
            let limit = swap_limit(pid, resource, None);
            if limit.rlim_cur != limit.rlim_max {
                swap_limit(pid, resource, Some(&libc::rlimit { rlim_cur: limit.rlim_max, ..limit }));
            }
            (resource, limit)
        });
        Self { pid, before }
    }

    /// The lower of the two hard limits.
    pub fn ceiling(&self) -> u64 {
        self.before[0].1.rlim_max.min(self.before[1].1.rlim_max)
    }
}

impl Drop for LiftedLimits {
    fn drop(&mut self) {
        for (resource, limit) in self.before.iter().filter(|(_, limit)| limit.rlim_cur != limit.rlim_max) {
            swap_limit(self.pid, *resource, Some(limit));
        }
    }
}
