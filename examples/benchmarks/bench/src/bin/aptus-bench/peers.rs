//! Which peers run beside a device.

use aptus::{Architecture, Backend, Device};
use aptus_bench::workloads::{self, Batch, basics};
use aptus_harness::{Compiler, Peer, Product, Result};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum PeerName {
    Dpcpp,
    Rayon,
    Nvcc,
    Opencl,
    None,
}

enum Kernels {
    /// What lets the vendor compile the header of any batch.
    Shim(&'static str),
    /// A whole source, with only the kernels of `basics`.
    Basics(&'static str),
}

/// A vendor's compiler, and the sources for it.
struct Vendor {
    name: PeerName,
    label: &'static str,
    compiler: Compiler,
    kernels: Kernels,
    first_result: &'static str,
}

impl Vendor {
    fn dpcpp() -> Self {
        Self {
            name: PeerName::Dpcpp,
            label: "DPC++",
            compiler: Compiler::dpcpp(),
            kernels: Kernels::Shim(include_str!("../../../peers/shim/sycl.h")),
            first_result: include_str!("../../../peers/first_result.cpp"),
        }
    }

    fn nvcc(capability: u16) -> Self {
        Self {
            name: PeerName::Nvcc,
            label: "nvcc",
            compiler: Compiler::nvcc(capability),
            kernels: Kernels::Shim(include_str!("../../../peers/shim/cuda.h")),
            first_result: include_str!("../../../peers/first_result.cu"),
        }
    }

    fn opencl(device: &Device) -> Self {
        macro_rules! host_and_kernels {
            () => {
                concat!(
                    "const char* const SOURCE = R\"(",
                    include_str!("../../../peers/opencl.cl"),
                    ")\";\n",
                    include_str!("../../../peers/opencl.cpp")
                )
            };
        }
        Self {
            name: PeerName::Opencl,
            label: "OpenCL C",
            compiler: Compiler::opencl_host(device.name()),
            kernels: Kernels::Basics(host_and_kernels!()),
            first_result: concat!(
                host_and_kernels!(),
                include_str!("../../../peers/first_result_opencl.cpp")
            ),
        }
    }

    /// `None` if the batch has no kernels for this vendor.
    fn source(&self, batch: &Batch) -> Option<String> {
        let common = include_str!("../../../peers/shim/common.h");
        match self.kernels {
            Kernels::Shim(shim) => Some([common, shim, batch.peers].concat()),
            Kernels::Basics(source) => {
                (batch.name == basics::BATCH.name).then(|| source.to_owned())
            }
        }
    }

    fn build(&self, source: &str, product: Product) -> Result<PathBuf> {
        Ok(self
            .compiler
            .build(source, product)?
            .ok_or_else(|| self.missing())?)
    }

    fn missing(&self) -> String {
        let program = self.compiler.program;
        format!(
            "`{program}` is neither on PATH nor named by {}",
            program.to_uppercase()
        )
    }
}

/// Columns come in this order: aptus, the vendor, rayon.
pub struct Peers {
    vendor: Option<Vendor>,
    pub rayon: bool,
}

impl Peers {
    /// With none `wanted`, all that are installed.
    pub fn for_device(device: &Device, wanted: &[PeerName]) -> Result<Self> {
        let wants = |name| wanted.is_empty() || wanted.contains(&name);
        let is_cpu = device.backend() == Backend::Cpu;
        let vendor = match device.architecture() {
            Architecture::Sm(capability) => Some(Vendor::nvcc(capability)),
            _ if device.backend() == Backend::OpenCl => Some(Vendor::opencl(device)),
            _ => is_cpu.then(Vendor::dpcpp),
        };
        let mut peers = Self {
            vendor: None,
            rayon: is_cpu && wants(PeerName::Rayon),
        };
        if let Some(vendor) = vendor.filter(|vendor| wants(vendor.name)) {
            let source = vendor
                .source(&basics::BATCH)
                .expect("every vendor has the basics");
            if vendor.compiler.can_build(&source, Product::Library)? {
                peers.vendor = Some(vendor);
            } else if wanted.is_empty() {
                eprintln!("skipping {}: {}", vendor.label, vendor.missing());
            } else {
                return Err(vendor.missing().into());
            }
        }
        Ok(peers)
    }

    pub fn names(&self) -> Vec<&'static str> {
        let vendor = self.vendor.iter().map(|vendor| vendor.label);
        vendor.chain(self.rayon.then_some("rayon")).collect()
    }

    /// The vendor's kernels for a batch, which are compiled at their first use.
    pub fn load(&self, batch: &Batch) -> Result<Option<Peer>> {
        let Some(vendor) = &self.vendor else {
            return Ok(None);
        };
        let Some(source) = vendor.source(batch) else {
            eprintln!(
                "skipping {}: it has no kernels for {}",
                vendor.label, batch.name
            );
            return Ok(None);
        };
        Peer::load(&vendor.build(&source, Product::Library)?).map(Some)
    }

    /// The vendor's program that prints the result of one kernel.
    pub fn first_result_program(&self) -> Result<Option<PathBuf>> {
        (self.vendor.as_ref()).map_or(Ok(None), |vendor| {
            vendor.compiler.build(vendor.first_result, Product::Program)
        })
    }
}

pub fn prepare_nvcc(capability: u16) -> Result<()> {
    let vendor = Vendor::nvcc(capability);
    for source in workloads::batches().filter_map(|batch| vendor.source(batch)) {
        println!("{}", vendor.build(&source, Product::Library)?.display());
    }
    println!(
        "{}",
        vendor
            .build(vendor.first_result, Product::Program)?
            .display()
    );
    Ok(())
}
