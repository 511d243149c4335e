//! Collections of a fixed capacity, cells and text.

probes! {
    fn array_vec(input) -> [u32; 2] {
        let mut kept: arrayvec::ArrayVec<u8, 16> = input.message().iter().copied().take(15).collect();
        kept.retain(|byte| *byte % 3 != 0);
        kept.insert(kept.len() / 2, 7);
        [kept.len() as u32, kept.drain(..).fold(0, |sum, byte| sum * 2 + u32::from(byte))]
    }

    fn atomics_in_variables(input) -> [u32; 4] {
        use aptus::prelude::{AtomicF32, AtomicU32, Relaxed};
        let (counts, sum) = ([const { AtomicU32::new(0) }; 3], AtomicF32::new(0.0));
        for &byte in input.message() {
            let count = &counts[usize::from(byte) % 3];
            let before = count.fetch_add(byte.into(), Relaxed);
            let _ = count.compare_exchange(before + 7, count.load(Relaxed) / 2, Relaxed, Relaxed);
            sum.fetch_add(byte.into(), Relaxed);
        }
        let [a, b, c] = counts.map(AtomicU32::into_inner);
        [a, b, c, sum.load(Relaxed).to_bits()]
    }

    fn integer_to_text(input) -> [u8; 20] {
        let mut buffer = itoa::Buffer::new();
        let text = buffer.format(input.words[0] as i64 >> (input.words[1] % 64));
        let mut out = [0; 20];
        out[..text.len()].copy_from_slice(text.as_bytes());
        out
    }

    fn byte_search(input) -> usize {
        memchr::memchr(b'a', input.message()).unwrap_or(usize::MAX)
    }
}
