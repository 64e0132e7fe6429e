//! The sets of the modelled caches at their usual sizes, searched with vectors and without branches.

use core::arch::x86_64::*;
use core::sync::atomic::AtomicU16;

#[inline(always)]
pub fn prefetch(address: u64) {
    // SAFETY: it never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) }
}

/// The same, for a line that is about to be written.
#[inline(always)]
pub fn prefetch_to_write(address: u64) {
    // SAFETY: it never faults, and a processor that lacks it takes it for a `nop`.
    unsafe { core::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
}

#[inline(always)]
pub fn position(set: &[u32; 8], wanted: u32) -> Option<usize> {
    // SAFETY: every x86-64 processor has SSE2, and the loads stay inside the array.
    unsafe {
        let (halves, wanted) = (set.as_ptr().cast::<__m128i>(), _mm_set1_epi32(wanted as i32));
        let equal = |half| _mm_cmpeq_epi32(_mm_loadu_si128(halves.add(half)), wanted);
        let found = _mm_movemask_epi8(_mm_packs_epi32(equal(0), equal(1)));
        (found != 0).then(|| found.trailing_zeros() as usize / 2)
    }
}

/// Returns whether the tag was in the set. It goes to the front, unless it is in the front half: there it is in no
/// danger, and leaving it keeps threads from fighting over the set.
#[inline(always)]
pub fn move_to_front(set: &[AtomicU16; 16], tag: u16) -> bool {
    // SAFETY: as above. Atomics may be written through a shared reference, and a torn set is still a set of tags.
    unsafe {
        let (halves, wanted) = (set.as_ptr().cast::<__m128i>().cast_mut(), _mm_set1_epi16(tag as i16));
        let (front, back) = (_mm_loadu_si128(halves), _mm_loadu_si128(halves.add(1)));
        if _mm_movemask_epi8(_mm_cmpeq_epi16(front, wanted)) != 0 {
            return true;
        }
        let position = _mm_movemask_epi8(_mm_cmpeq_epi16(back, wanted)).trailing_zeros() / 2;
        let stays = _mm_cmpgt_epi16(_mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7), _mm_set1_epi16(position as i16));
        let moved = _mm_or_si128(_mm_slli_si128::<2>(back), _mm_srli_si128::<14>(front));
        _mm_storeu_si128(halves, _mm_insert_epi16::<0>(_mm_slli_si128::<2>(front), tag.into()));
        _mm_storeu_si128(halves.add(1), _mm_or_si128(_mm_and_si128(stays, back), _mm_andnot_si128(stays, moved)));
        position < 8
    }
}
