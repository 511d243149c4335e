//! A bundle: the records and images of one crate, as they are stored in programs and archives.

pub(crate) mod frame;
mod link;

pub(crate) use link::{host_object, objects};

use aptus_compiler::Compiled;
use aptus_core::record::{KernelRecord, Machine};
use aptus_core::stored::Stored;
use aptus_system::{ErrorKind, Result};
use frame::{Format, Frame};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The section of a program that holds its bundles, one after another.
pub(crate) const SECTION: &str = "aptus_images";

pub(crate) const FORMAT: Format = Format {
    magic: *b"APTUSBDL",
    noun: "bundle",
};

/// The device code of one crate.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bundle {
    /// The package and the crate in it, as in `demo/lib-demo`.
    pub name: String,
    /// The targets that it was built for.
    pub targets: Vec<String>,
    /// Each kernel instance.
    pub kernels: Vec<KernelRecord>,
    /// The code that the kernels refer to.
    pub images: Vec<Image>,
}

/// The code of some kernels for one target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// A digest of its content.
    pub name: String,
    /// The name of its target.
    pub target: String,
    /// The kind of code.
    pub machine: Machine,
    /// Its size in bytes.
    pub size: usize,
    /// Its content. A program has none here for the CPU, whose objects are linked into it.
    #[serde(skip)]
    pub files: Vec<Vec<u8>>,
}

/// Part 0 of the frame. Each kernel's record follows, and then the files of each image.
#[derive(Serialize, Deserialize)]
struct Contents {
    name: String,
    targets: Vec<String>,
    kernels: usize,
    /// Each with the number of its files.
    images: Vec<(Image, usize)>,
}

/// Where a bundle is going.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Program,
    Archive,
}

/// The symbol of a kernel's [`LinkedKernel`](aptus_core::abi::LinkedKernel).
pub(crate) fn symbol(stamp: &str, kernel: &KernelRecord) -> String {
    format!("{}{stamp}.{}", aptus_core::host::SYMBOL_PREFIX, kernel.id)
}

pub(crate) fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("records are plain data")
}

impl Image {
    /// Whether its files are objects for the host's linker, and not data for a driver.
    fn is_linked(&self) -> bool {
        self.machine == Machine::Cpu
    }

    fn stored_files(&self, destination: Destination) -> &[Vec<u8>] {
        if destination == Destination::Program && self.is_linked() {
            &[]
        } else {
            &self.files
        }
    }
}

impl Bundle {
    pub(crate) fn new(name: String, targets: Vec<String>, compiled: Compiled) -> Self {
        let images = compiled.images.into_iter().map(|image| Image {
            name: image.name,
            target: image.target,
            machine: image.machine,
            size: image.files.iter().map(Vec::len).sum(),
            files: image.files,
        });
        Self {
            name,
            targets,
            kernels: compiled.kernels,
            images: images.collect(),
        }
    }

    /// The frame, and where each part lies in it.
    pub(crate) fn write(&self, destination: Destination) -> (Vec<u8>, Vec<Range<usize>>) {
        let images = self.images.iter().map(|image| {
            let entry = Image {
                name: image.name.clone(),
                target: image.target.clone(),
                files: Vec::new(),
                ..*image
            };
            (entry, image.stored_files(destination).len())
        });
        let contents = json(&Contents {
            name: self.name.clone(),
            targets: self.targets.clone(),
            kernels: self.kernels.len(),
            images: images.collect(),
        });
        let records: Vec<_> = self.kernels.iter().map(Stored::to_bytes).collect();
        let files = self
            .images
            .iter()
            .flat_map(|image| image.stored_files(destination));
        let parts = [&contents].into_iter().chain(&records).chain(files);
        FORMAT.write(&parts.map(Vec::as_slice).collect::<Vec<_>>())
    }

    pub(crate) fn read(frame: &Frame) -> Result<Self> {
        let malformed = |problem: &dyn std::fmt::Display| {
            ErrorKind::Format.with(format_args!("the bundle is malformed: {problem}"))
        };
        let mut indices = 0..;
        let mut next = || {
            indices
                .next()
                .and_then(|index| frame.part(index))
                .ok_or_else(|| malformed(&"a part is missing"))
        };
        let contents: Contents =
            serde_json::from_slice(next()?).map_err(|error| malformed(&error))?;
        let kernels = (0..contents.kernels)
            .map(|_| {
                Stored::from_bytes(next()?).ok_or_else(|| malformed(&"a record cannot be read"))
            })
            .collect::<Result<_>>()?;
        let mut images = Vec::new();
        for (image, count) in contents.images {
            let files = (0..count)
                .map(|_| Ok(next()?.to_vec()))
                .collect::<Result<_>>()?;
            images.push(Image { files, ..image });
        }
        Ok(Self {
            name: contents.name,
            targets: contents.targets,
            kernels,
            images,
        })
    }
}
