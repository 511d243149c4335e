//! Reads SPIR-V images.

pub(super) const HEADER_WORDS: usize = 5;

/// The opcodes that the runtime looks at.
pub(super) mod op {
    pub(crate) const ENTRY_POINT: u32 = 15;
    pub(crate) const EXECUTION_MODE: u32 = 16;
    pub(crate) const CAPABILITY: u32 = 17;
    pub(crate) const TYPE_INT: u32 = 21;
    pub(crate) const TYPE_ARRAY: u32 = 28;
    pub(crate) const TYPE_POINTER: u32 = 32;
    pub(crate) const CONSTANT_TRUE: u32 = 41;
    pub(crate) const CONSTANT_FALSE: u32 = 42;
    pub(crate) const CONSTANT: u32 = 43;
    pub(crate) const SPEC_CONSTANT_FALSE: u32 = 49;
    pub(crate) const VARIABLE: u32 = 59;
    pub(crate) const LOAD: u32 = 61;
    pub(crate) const DECORATE: u32 = 71;
    pub(crate) const PHI: u32 = 245;
}

pub(super) fn words(image: &[u8]) -> Vec<u32> {
    let words = image.as_chunks().0.iter();
    words.map(|&word| u32::from_le_bytes(word)).collect()
}

/// The opcode and all the words of each instruction. A damaged image gives nonsense, but no panic.
pub(super) fn instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let instruction;
        (instruction, rest) = rest.split_at((first as usize >> 16).clamp(1, rest.len()));
        Some((first & 0xffff, instruction))
    })
}
