//! Collections of a fixed capacity, cells and text.

probes! {
    fn array_vec(input) -> [u32; 2] {
        let mut kept: arrayvec::ArrayVec<u8, 16> = input.message().iter().copied().take(15).collect();
        kept.retain(|byte| *byte % 3 != 0);
        kept.insert(kept.len() / 2, 7);
        [kept.len() as u32, kept.drain(..).fold(0, |sum, byte| sum * 2 + u32::from(byte))]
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
