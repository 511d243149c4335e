//! Prints aptus beside its peers, on the best device or the one that `APTUS_DEVICE` names.

mod chart;
mod kernels;
mod overheads;
mod peers;
mod table;

use aptus::{Device, Queue};
use aptus_bench::workloads;
use aptus_harness::Result;
use clap::{Parser, ValueEnum};
use peers::{PeerName, Peers};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use table::Table;

#[derive(Parser)]
#[command(about = "Times aptus beside its peers, and checks every result.
APTUS_DEVICE chooses the device. A peer takes part if its compiler is on PATH, or named by ICPX or NVCC.")]
struct Options {
    /// Workloads, batches, the tables `tuned` and `held-out`, or `startup`, `launch` or `transfers` [default: all]
    #[arg(value_delimiter = ',')]
    names: Vec<String>,
    /// Most workloads have only `large`, and `tiny` for tests [default: all but `tiny`]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    size: Vec<Size>,
    /// [default: all that suit the device]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    peer: Vec<PeerName>,
    /// Milliseconds for timing each contender at each size; 0 only checks results
    #[arg(long, default_value_t = 200)]
    budget: u64,
    /// Draws the speed-ups over the first peer in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Only compiles the nvcc peer, for a GPU of this compute capability on another machine
    #[arg(long, value_name = "NN")]
    prepare_sm: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Size {
    Small,
    Large,
    Awkward,
    Tiny,
}

/// What every measurement needs.
struct Bench {
    queue: Queue,
    peers: Peers,
    sizes: Vec<Size>,
    budget: Duration,
}

impl Options {
    fn wants(&self, name: &str) -> bool {
        self.names.is_empty()
            || self
                .names
                .iter()
                .any(|wanted| wanted.eq_ignore_ascii_case(name))
    }

    fn check_names(&self) -> Result<()> {
        let workloads = workloads::all().map(|workload| workload.name);
        let known: Vec<_> = workloads
            .chain(workloads::batches().map(|batch| batch.name))
            .chain(workloads::TABLES.map(|table| table.0))
            .chain(overheads::ALL.iter().map(|overhead| overhead.0))
            .collect();
        match self
            .names
            .iter()
            .find(|name| !known.iter().any(|known| known.eq_ignore_ascii_case(name)))
        {
            Some(name) => Err(format!(
                "nothing is called `{name}`; the names are {}",
                known.join(", ")
            )
            .into()),
            None => Ok(()),
        }
    }
}

fn run(options: &Options) -> Result<()> {
    options.check_names()?;
    if let Some(capability) = options.prepare_sm {
        return peers::prepare_nvcc(capability);
    }
    let device = Device::best()?;
    let bench = Bench {
        queue: Queue::new(&device)?,
        peers: Peers::for_device(&device, &options.peer)?,
        sizes: if options.size.is_empty() {
            vec![Size::Small, Size::Large, Size::Awkward]
        } else {
            options.size.clone()
        },
        budget: Duration::from_millis(options.budget),
    };
    println!("{device}, {} compute units", device.compute_units());

    let mut tables = Vec::new();
    for (subject, batches) in workloads::TABLES {
        let mut table = Table::new(subject, bench.peers.names());
        for batch in batches {
            let wants_all = options.wants(subject) || options.wants(batch.name);
            let workloads: Vec<_> = (batch.workloads.iter())
                .filter(|workload| wants_all || options.wants(workload.name))
                .collect();
            if workloads.is_empty() {
                continue;
            }
            let vendor = bench.peers.load(batch)?;
            for workload in workloads {
                for &size in &bench.sizes {
                    if let Some(row) = kernels::measure(&bench, vendor.as_ref(), workload, size)? {
                        table.add(row);
                    }
                }
            }
        }
        table.summarise();
        tables.push(table);
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&tables, device.name())?)
            .map_err(|error| format!("{}: {error}", path.display()))?;
    }

    let mut table = Table::new("overhead", bench.peers.names());
    for (_, measure) in overheads::ALL
        .iter()
        .filter(|overhead| options.wants(overhead.0))
    {
        measure(&bench)?.into_iter().for_each(|row| table.add(row));
    }
    Ok(())
}

fn main() -> ExitCode {
    let result = match std::env::args_os().nth(1) {
        Some(first) if first == overheads::FIRST_RESULT => overheads::print_first_result(),
        _ => run(&Options::parse()),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
