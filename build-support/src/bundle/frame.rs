//! The container of bundles and archives: a checksummed list of byte strings. `docs/archives.md` gives the layout.

use aptus_system::{Digest, ErrorKind, Result};
use std::ops::Range;

const VERSION: u32 = 1;
/// Each part starts at a multiple of this, as a cubin must.
pub(crate) const ALIGN: usize = 16;
const CHECKSUM: Range<usize> = 16..32;
const HEADER: usize = CHECKSUM.end;

/// Tells what a frame holds.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(crate) magic: [u8; 8],
    pub(crate) noun: &'static str,
}

pub(crate) struct Frame<'a> {
    /// The whole frame, and nothing that follows it.
    pub(crate) bytes: &'a [u8],
    pub(crate) parts: Vec<Range<usize>>,
}

impl<'a> Frame<'a> {
    pub(crate) fn part(&self, index: usize) -> Option<&'a [u8]> {
        Some(&self.bytes[self.parts.get(index)?.clone()])
    }
}

pub(crate) fn checksum(frame: &[u8]) -> Digest {
    Digest(
        frame[CHECKSUM]
            .try_into()
            .expect("the field has the size of a digest"),
    )
}

/// Where the part after one that ends at `end` starts. At least one NUL lies between, which ends a text.
fn next_start(end: usize) -> Option<usize> {
    end.checked_add(1)?.checked_next_multiple_of(ALIGN)
}

impl Format {
    /// The frame, and where each part lies in it.
    pub(crate) fn write(self, parts: &[&[u8]]) -> (Vec<u8>, Vec<Range<usize>>) {
        let count = u32::try_from(parts.len()).expect("parts are far fewer than 2^32");
        let mut bytes = [
            &self.magic[..],
            &VERSION.to_le_bytes(),
            &count.to_le_bytes(),
            &[0; 16],
        ]
        .concat();
        for part in parts {
            bytes.extend_from_slice(&(part.len() as u64).to_le_bytes());
        }
        let pad = |bytes: &mut Vec<u8>| {
            bytes.resize(next_start(bytes.len()).expect("it is in memory"), 0)
        };
        pad(&mut bytes);
        let mut ranges = Vec::new();
        for part in parts {
            ranges.push(bytes.len()..bytes.len() + part.len());
            bytes.extend_from_slice(part);
            pad(&mut bytes);
        }
        let checksum = Digest::of_bytes(&bytes[HEADER..]);
        bytes[CHECKSUM].copy_from_slice(&checksum.0);
        (bytes, ranges)
    }

    /// Reads the frame at the start of `bytes`.
    pub(crate) fn read(self, bytes: &[u8]) -> Result<Frame<'_>> {
        let Self { magic, noun } = self;
        let wrong = |problem: String| ErrorKind::Format.with(problem);
        if bytes.is_empty() || !magic.starts_with(&bytes[..bytes.len().min(magic.len())]) {
            return Err(wrong(format!("this is not an aptus {noun}")));
        }
        let truncated = || {
            wrong(format!(
                "the {noun} is truncated or damaged: it ends after {} bytes",
                bytes.len()
            ))
        };
        let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let (version, count) = word(8).zip(word(12)).ok_or_else(truncated)?;
        if version != VERSION {
            return Err(wrong(format!(
                "the {noun} has format version {version}, and this aptus reads version {VERSION}"
            )));
        }
        let frame = lay_out(bytes, count as usize).ok_or_else(truncated)?;
        if Digest::of_bytes(&frame.bytes[HEADER..]) != checksum(bytes) {
            return Err(wrong(format!(
                "the {noun} is damaged: its checksum does not match"
            )));
        }
        Ok(frame)
    }
}

fn lay_out(bytes: &[u8], count: usize) -> Option<Frame<'_>> {
    let table = bytes.get(HEADER..HEADER.checked_add(count.checked_mul(8)?)?)?;
    let mut start = next_start(HEADER + table.len())?;
    let mut parts = Vec::new();
    for &length in table.as_chunks().0 {
        let end = start.checked_add(u64::from_le_bytes(length).try_into().ok()?)?;
        parts.push(start..end);
        start = next_start(end)?;
    }
    Some(Frame {
        bytes: bytes.get(..start)?,
        parts,
    })
}
