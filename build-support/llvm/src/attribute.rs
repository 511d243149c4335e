//! The attributes of functions, parameters and calls.

use super::api::{Ref, exit_for_lack_of};
use super::{call, probe};

/// The part of a function that an attribute is about.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Function,
    Result,
    Param(usize),
}

impl Slot {
    pub(super) fn index(self) -> u32 {
        match self {
            Self::Function => u32::MAX,
            Self::Result => 0,
            Self::Param(index) => index as u32 + 1,
        }
    }
}

/// An attribute, by the name that LLVM's textual form gives it.
#[derive(Clone, Copy, Debug)]
pub enum Attribute<'a> {
    /// As in `noalias`.
    Flag(&'a str),
    /// As in `align 16`.
    Int(&'a str, u64),
    /// As in `"target-cpu"="znver4"`.
    Text(&'a str, &'a str),
    /// As in `range(i64 1, 65)`, which leaves out the second bound.
    Range64(u64, u64),
    /// As in `memory(none)`.
    Memory(Reach),
}

/// The memory that a function may read and write.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    None,
    Arguments,
    Hidden,
}

impl Attribute<'static> {
    /// `memory(none)`
    pub const NO_MEMORY: Self = Self::Memory(Reach::None);
    /// `memory(argmem: readwrite)`
    pub const ARGUMENT_MEMORY: Self = Self::Memory(Reach::Arguments);
    /// `memory(inaccessiblemem: readwrite)`
    pub const HIDDEN_MEMORY: Self = Self::Memory(Reach::Hidden);
}

impl Attribute<'_> {
    pub(super) fn create(self, context: Ref) -> Ref {
        let numbered =
            |name, value| call!(LLVMCreateEnumAttribute(context, required_kind(name), value));
        match self {
            Self::Flag(name) => numbered(name, 0),
            Self::Int(name, value) => numbered(name, value),
            Self::Memory(reach) => numbered("memory", probe::numbering().memory[reach as usize]),
            Self::Range64(start, end) => call!(LLVMCreateConstantRangeAttribute(
                context,
                required_kind("range"),
                64,
                &raw const start,
                &raw const end
            )),
            Self::Text(key, value) => {
                let (key_len, value_len) = (key.len() as u32, value.len() as u32);
                call!(LLVMCreateStringAttribute(
                    context,
                    key.as_ptr().cast(),
                    key_len,
                    value.as_ptr().cast(),
                    value_len
                ))
            }
        }
    }
}

/// 0 for the key of a text attribute.
pub(super) fn attribute_kind(name: &str) -> u32 {
    call!(LLVMGetEnumAttributeKindForName(
        name.as_ptr().cast(),
        name.len()
    ))
}

pub(super) fn required_kind(name: &str) -> u32 {
    match attribute_kind(name) {
        0 => exit_for_lack_of(format_args!("attribute `{name}`")),
        kind => kind,
    }
}
