//! The object files that carry a bundle into a program.

use super::{Bundle, Destination, SECTION, frame};
use crate::environment;
use aptus_core::abi::{LinkedBytes, LinkedKernel};
use aptus_system::{Error, ErrorKind, Result};
use object::write::{
    Object, Relocation, StandardSection, StandardSegment, Symbol, SymbolId, SymbolSection,
};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};
use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

/// The objects of a bundle, and the stamp in the symbols that they define.
pub(crate) fn objects(bundle: &Bundle) -> Result<(String, Vec<Cow<'_, [u8]>>)> {
    let (bytes, parts) = bundle.write(Destination::Program);
    let stamp = frame::checksum(&bytes).to_string();
    let mut tables = Tables::new(bytes)?;
    let (records, mut files) = parts[1..].split_at(bundle.kernels.len());
    let mut stored = HashMap::new();
    for image in &bundle.images {
        let own;
        (own, files) = files.split_at(image.stored_files(Destination::Program).len());
        stored.insert(&image.name, own.first());
    }
    for (kernel, record) in bundle.kernels.iter().zip(records) {
        let codes = tables.words.len();
        for code in kernel.codes() {
            match stored.get(&code.image) {
                Some(Some(file)) => tables.push_stored(file),
                Some(None) => tables.push_function(&code.entry),
                None => {
                    return Err(ErrorKind::Format
                        .with(format_args!("an image of `{}` is missing", kernel.path)));
                }
            }
        }
        tables
            .kernels
            .push((super::symbol(&stamp, kernel), tables.words.len()));
        tables.push_stored(record);
        tables.words.push((Base::Tables, codes * WORD));
    }
    let linked = bundle.images.iter().filter(|image| image.is_linked());
    let code = linked
        .flat_map(|image| &image.files)
        .map(|file| Cow::from(file.as_slice()));
    Ok((
        stamp,
        [tables.finish()?.into()].into_iter().chain(code).collect(),
    ))
}

const WORD: usize = 8;
const _: () = assert!(size_of::<LinkedBytes>() == 2 * size_of::<usize>());
const _: () = assert!(size_of::<LinkedKernel>() == 3 * size_of::<usize>());

/// What a word of the tables is counted from.
#[derive(Clone, Copy)]
enum Base {
    Zero,
    Tables,
    Symbol(SymbolId),
}

/// The object with the bundle, each [`LinkedKernel`] and the [`LinkedBytes`] that it points to.
struct Tables {
    object: Object<'static>,
    bundle: SymbolId,
    words: Vec<(Base, usize)>,
    /// Each symbol, and the index of its first word.
    kernels: Vec<(String, usize)>,
}

impl Tables {
    fn new(bundle: Vec<u8>) -> Result<Self> {
        let mut object = host_object()?;
        let segment = object.segment_name(StandardSegment::Text).to_vec();
        let section = object.add_section(segment, SECTION.into(), SectionKind::ReadOnlyData);
        object.set_section_data(section, bundle, frame::ALIGN as u64);
        let bundle = object.section_symbol(section);
        Ok(Self {
            object,
            bundle,
            words: Vec::new(),
            kernels: Vec::new(),
        })
    }

    fn push_stored(&mut self, part: &Range<usize>) {
        self.words.extend([
            (Base::Symbol(self.bundle), part.start),
            (Base::Zero, part.len()),
        ]);
    }

    fn push_function(&mut self, name: &str) {
        let known = self.object.symbol_id(name.as_bytes());
        let function =
            known.unwrap_or_else(|| self.object.add_symbol(symbol(name, SymbolKind::Text)));
        self.words
            .extend([(Base::Symbol(function), 0), (Base::Zero, 0)]);
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        let section = self.object.section_id(StandardSection::ReadOnlyDataWithRel);
        let own = self.object.section_symbol(section);
        let mut data = vec![0; self.words.len() * WORD];
        for (index, &(base, value)) in self.words.iter().enumerate() {
            if let Base::Zero = base {
                data[index * WORD..][..WORD].copy_from_slice(&(value as u64).to_le_bytes());
            }
        }
        self.object.append_section_data(section, &data, WORD as u64);
        for (index, &(base, value)) in self.words.iter().enumerate() {
            let symbol = match base {
                Base::Zero => continue,
                Base::Tables => own,
                Base::Symbol(symbol) => symbol,
            };
            let flags = RelocationFlags::Generic {
                kind: RelocationKind::Absolute,
                encoding: RelocationEncoding::Generic,
                size: 64,
            };
            let relocation = Relocation {
                offset: (index * WORD) as u64,
                symbol,
                addend: value as i64,
                flags,
            };
            self.object
                .add_relocation(section, relocation)
                .map_err(unwritable)?;
        }
        for (name, index) in &self.kernels {
            self.object.add_symbol(Symbol {
                value: (index * WORD) as u64,
                size: 3 * WORD as u64,
                section: SymbolSection::Section(section),
                ..symbol(name, SymbolKind::Data)
            });
        }
        self.object.write().map_err(unwritable)
    }
}

fn unwritable(error: object::write::Error) -> Error {
    ErrorKind::Format.with(format_args!(
        "cannot write the object for the images: {error}"
    ))
}

fn symbol(name: &str, kind: SymbolKind) -> Symbol {
    Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}

/// An empty object for the Cargo target.
pub(crate) fn host_object() -> Result<Object<'static>> {
    let cfg =
        |name| environment::from_cargo(&format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    let is_usual =
        cfg("POINTER_WIDTH") == "64" && cfg("ENDIAN") == "little" && cfg("FAMILY") == "unix";
    let architecture = match cfg("ARCH").as_str() {
        "x86_64" if is_usual => Architecture::X86_64,
        "aarch64" if is_usual => Architecture::Aarch64,
        _ => {
            return Err(ErrorKind::Configuration.with(format_args!(
                "aptus cannot build for `{}`; it needs a Unix system on x86-64 or AArch64",
                environment::from_cargo("TARGET")?
            )));
        }
    };
    if cfg("VENDOR") == "apple" {
        return Ok(Object::new(
            BinaryFormat::MachO,
            architecture,
            Endianness::Little,
        ));
    }
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    // Without this note the linker would make the program's stack executable.
    object.add_section(Vec::new(), ".note.GNU-stack".into(), SectionKind::Other);
    Ok(object)
}
