//! Zeroed words that threads share: on the heap when few, on huge pages when many.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use memmap2::MmapMut;

use super::memory::OutOfMemory;

/// From this size, words get pages of their own, which go back to the system as soon as dropped.
const MAPPED_BYTES: usize = 256 << 10;

pub(super) struct Words {
    /// Points into `owner`'s memory, which never moves and is reached in no other way.
    words: NonNull<[AtomicU64]>,
    owner: Owner,
}

enum Owner {
    Heap { _words: Vec<AtomicU64> },
    Mapped(MmapMut),
}

// SAFETY: it owns the memory that it points to, and hands out only atomics.
unsafe impl Send for Words {}
// SAFETY: as above.
unsafe impl Sync for Words {}

impl Words {
    pub fn zeroed(len: usize) -> Result<Self, OutOfMemory> {
        let bytes = len.checked_mul(size_of::<u64>()).ok_or(OutOfMemory)?;
        if bytes < MAPPED_BYTES {
            let mut heap = Vec::new();
            heap.try_reserve_exact(len).or(Err(OutOfMemory))?;
            heap.resize_with(len, AtomicU64::default);
            return Ok(Self { words: NonNull::from(heap.as_slice()), owner: Owner::Heap { _words: heap } });
        }
        let mut map = MmapMut::map_anon(bytes).or(Err(OutOfMemory))?;
        // Only advice: a kernel without huge pages refuses it, and the search is slower.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self {
            words: NonNull::slice_from_raw_parts(NonNull::from(&mut map[..]).cast(), len),
            owner: Owner::Mapped(map),
        })
    }

    /// Gives the memory back while other threads may still read it. Any word may then read as zero.
    pub fn discard(&self) {
        #[cfg(unix)]
        if let Owner::Mapped(map) = &self.owner {
            // SAFETY: the pages stay mapped, and atomics may change under a shared reference.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

impl Deref for Words {
    type Target = [AtomicU64];

    #[inline]
    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: `owner` keeps that many initialized words alive, and a page is aligned for them.
        unsafe { self.words.as_ref() }
    }
}

/// Starts to load the cache line of `word`.
#[inline]
pub(super) fn prefetch(word: *const AtomicU64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(word.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint, and never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) word, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = word;
}
