//! Zeroed words that threads share: on the heap when few, on huge pages when many.

use std::ops::{Deref, Range};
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

    /// Gives back the memory of `words`, which must start on a page, while other threads may still
    /// read it. Any of those words may then read as zero.
    pub fn discard(&self, words: Range<usize>) {
        let (offset, len) = (words.start * size_of::<u64>(), size_of_val(&self[words]));
        #[cfg(unix)]
        if let Owner::Mapped(map) = &self.owner {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the pages stay mapped, and atomics may change under a shared reference.
            let _ = unsafe { map.unchecked_advise_range(advice, offset, len) };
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
