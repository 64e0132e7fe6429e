//! System V shared memory, which another process can attach with no descriptor, and futexes in it.

use crate::{check, timespec};
use std::io;
use std::sync::atomic::AtomicU32;
use std::time::Duration;
use zerocopy::{FromBytes, Immutable};

const SHM_NORESERVE: i32 = 0o10000;

/// A zeroed segment that the kernel frees when the last process detaches.
pub struct Segment {
    id: i32,
    start: *mut u8,
    bytes: usize,
}

// SAFETY: the memory belongs to no thread, and is only copied or read through atomics.
unsafe impl Send for Segment {}
// SAFETY: shared references give only copies and atomics.
unsafe impl Sync for Segment {}

impl Segment {
    pub fn new(bytes: usize) -> io::Result<Self> {
        // SAFETY: these calls touch no memory of ours. Linux lets a process attach a removed segment by its id.
        unsafe {
            let id = check(libc::shmget(libc::IPC_PRIVATE, bytes, libc::IPC_CREAT | SHM_NORESERVE | 0o600))?;
            let start = check(libc::shmat(id, std::ptr::null(), 0) as isize);
            libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut());
            Ok(Self { id, start: start? as *mut u8, bytes })
        }
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    fn status(&self) -> libc::shmid_ds {
        // SAFETY: the structure is plain numbers, and the kernel fills it.
        unsafe {
            let mut status = std::mem::zeroed();
            libc::shmctl(self.id, libc::IPC_STAT, &mut status);
            status
        }
    }

    /// The process that attached or detached last, as this one knows it.
    pub fn last_user(&self) -> u32 {
        self.status().shm_lpid as u32
    }

    /// Lets processes of another user attach.
    pub fn give_to(&self, uid: u32) {
        let mut status = self.status();
        status.shm_perm.uid = uid;
        // SAFETY: the kernel only reads the structure.
        unsafe { libc::shmctl(self.id, libc::IPC_SET, &mut status) };
    }

    fn span(&self, offset: u64, bytes: usize) -> Option<*mut u8> {
        let offset = usize::try_from(offset).ok()?;
        (offset.checked_add(bytes)? <= self.bytes).then(|| self.start.wrapping_add(offset))
    }

    /// The start of the segment. What the other process changes must be atomics.
    pub fn head<T: FromBytes>(&self) -> &T {
        // SAFETY: the memory is page-aligned, large enough and valid for any `T`.
        unsafe { &*self.span(0, size_of::<T>()).expect("a segment holds its header").cast() }
    }

    /// The start of a segment that no other process has attached yet.
    pub fn head_mut<T: FromBytes>(&mut self) -> &mut T {
        // SAFETY: as above, and nothing else refers to it.
        unsafe { &mut *self.span(0, size_of::<T>()).expect("a segment holds its header").cast() }
    }

    /// Copies of consecutive records, as far as they lie in the segment.
    pub fn records<T: FromBytes + Immutable>(&self, offset: u64, count: u64) -> impl Iterator<Item = T> {
        (0..count).map_while(move |index| {
            let record = self.span(offset.checked_add(index * size_of::<T>() as u64)?, size_of::<T>())?;
            // SAFETY: the bytes are in the segment, and any value of them is a `T`.
            Some(unsafe { record.cast::<T>().read_unaligned() })
        })
    }

    /// Copies consecutive records at once, and starts to fetch as many a page later. Panics if they do not lie in the segment.
    pub fn read<T: FromBytes>(&self, offset: u64, records: &mut [T]) {
        let from = self.span(offset, size_of_val(records)).expect("the records lie in the segment");
        // SAFETY: the bytes are in the segment, and any value of them is a `T`.
        unsafe { from.copy_to_nonoverlapping(records.as_mut_ptr().cast(), size_of_val(records)) };
        (4096..4096 + size_of_val(records)).step_by(64).for_each(|at| crate::prefetch(from.wrapping_add(at)));
    }

    /// Has the kernel allocate and map these whole pages now, if it can.
    pub fn populate(&self, offset: u64, bytes: u64) {
        if let Some(start) = self.span(offset, bytes as usize) {
            // SAFETY: the advice changes no contents.
            unsafe { libc::madvise(start.cast(), bytes as usize, libc::MADV_POPULATE_READ) };
        }
    }

    /// Frees these whole pages, which then read as zeros in every process.
    pub fn discard(&self, offset: u64, bytes: u64) {
        if let Some(start) = self.span(offset, bytes as usize) {
            // SAFETY: the segment is only copied or read through atomics, and zeros are valid in it.
            unsafe { libc::madvise(start.cast(), bytes as usize, libc::MADV_REMOVE) };
        }
    }

    /// Writes bytes that no thread of this process reads. Panics if they do not fit.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let to = self.span(offset as u64, bytes.len()).expect("the bytes fit the segment");
        // SAFETY: the destination is in the segment, and only the other process reads it.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// Makes a robust mutex at this offset and locks it. Its first word then holds this thread's id, until the thread
    /// dies or calls [`Segment::release`], which it must do before it drops the segment.
    pub fn hold(&self, offset: usize) {
        let mutex = self.mutex(offset);
        // SAFETY: the memory is aligned, and reserved for the mutex.
        unsafe {
            let mut attributes = std::mem::zeroed();
            libc::pthread_mutexattr_init(&mut attributes);
            libc::pthread_mutexattr_setpshared(&mut attributes, libc::PTHREAD_PROCESS_SHARED);
            libc::pthread_mutexattr_setrobust(&mut attributes, libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutex_init(mutex, &attributes);
            libc::pthread_mutex_lock(mutex);
        }
    }

    pub fn release(&self, offset: usize) {
        // SAFETY: `hold` made the mutex.
        unsafe { libc::pthread_mutex_unlock(self.mutex(offset)) };
    }

    fn mutex(&self, offset: usize) -> *mut libc::pthread_mutex_t {
        assert!(offset.is_multiple_of(align_of::<libc::pthread_mutex_t>()));
        self.span(offset as u64, size_of::<libc::pthread_mutex_t>()).expect("the mutex fits the segment").cast()
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the memory any more.
        unsafe { libc::shmdt(self.start.cast()) };
    }
}

/// Sleeps while a shared word holds `value`, until it is woken or the time is up.
pub fn wait(word: &AtomicU32, value: u32, longest: Duration) {
    // SAFETY: the kernel only reads the word and the timeout.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, value, &timespec(longest)) };
}

pub fn wake(word: &AtomicU32) {
    // SAFETY: the kernel touches no memory.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
