//! What a program pays besides its kernels.

use crate::table::Row;
use crate::{Bench, Size, kernels};
use aptus::{Device, Queue};
use aptus_bench::data::random_words;
use aptus_bench::workloads::basics::{self, empty, saxpy::saxpy};
use aptus_harness::{Contender, Result, Time, race};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

type Measure = fn(&Bench) -> Result<Vec<Row>>;

pub const ALL: &[(&str, Measure)] = &[
    ("startup", startup),
    ("launch", launch),
    ("transfers", transfers),
];

/// The argument with which this program only runs [`print_first_result`].
pub const FIRST_RESULT: &str = "--first-result";

pub fn print_first_result() -> Result<()> {
    let queue = Queue::new(&Device::best()?)?;
    let (x, mut y) = (queue.buffer(&[1.0; 1000])?, queue.buffer(&[1.0; 1000])?);
    saxpy::launch(&queue, 1000, 2.0, &x, &mut y)?;
    println!("{}", y.to_vec()?[999]);
    Ok(())
}

fn row(name: &'static str, extents: &str, times: Vec<Time>, bytes: Option<usize>) -> Row {
    Row {
        name,
        size: None,
        extents: extents.to_owned(),
        times,
        bytes,
    }
}

/// From the start of a process until it prints a kernel's result.
fn startup(bench: &Bench) -> Result<Vec<Row>> {
    let device = bench.queue.device();
    let mut own = Command::new(std::env::current_exe()?);
    own.arg(FIRST_RESULT).env(
        "APTUS_DEVICE",
        format!("{}:{}", device.backend(), device.index()),
    );
    let mut commands: Vec<_> = [own]
        .into_iter()
        .chain(bench.peers.first_result_program()?.map(Command::new))
        .collect();
    let mut samples = vec![Vec::new(); commands.len()];
    let start = Instant::now();
    while samples[0].len() < 3 || start.elapsed() < 2 * bench.budget {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            samples.push(seconds_to_result(command)?);
        }
    }
    let medians = samples.into_iter().map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        Time {
            seconds: samples[samples.len() / 2],
        }
    });
    Ok(vec![row("first result", "1000", medians.collect(), None)])
}

fn seconds_to_result(command: &mut Command) -> Result<f64> {
    let (start, mut line) = (Instant::now(), String::new());
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut line)?;
    let seconds = start.elapsed().as_secs_f64();
    child.wait()?;
    match line.trim() {
        "3" => Ok(seconds),
        other => Err(format!("{command:?} printed `{other}`, not 3").into()),
    }
}

fn launch(bench: &Bench) -> Result<Vec<Row>> {
    let vendor = bench.peers.load(&basics::BATCH)?;
    let measured = kernels::measure(bench, vendor.as_ref(), &empty::WORKLOAD, Size::Small)?;
    let mut times = measured.expect("it has a small size").times;
    // For one item, rayon launches nothing.
    times.truncate(1 + usize::from(vendor.is_some()));
    Ok(vec![row("empty launch", "1", times, None)])
}

/// Each step is complete before the next starts.
fn each<'a>(mut step: impl FnMut() -> Result<()> + 'a) -> Contender<'a> {
    Box::new(move |repeats| (0..repeats).try_for_each(|_| step()))
}

/// The peer's steps report no errors.
fn each_of_peer<'a>(mut step: impl FnMut() + 'a) -> Contender<'a> {
    each(move || {
        step();
        Ok(())
    })
}

fn transfers(bench: &Bench) -> Result<Vec<Row>> {
    let vendor = bench.peers.load(&basics::BATCH)?;
    let (queue, peer, mut rows) = (&bench.queue, vendor.as_ref(), Vec::new());
    for (size, label, bytes) in [
        (Size::Small, "4 KiB", 4 << 10),
        (Size::Awkward, "10 MB", 10_000_000),
        (Size::Large, "256 MiB", 256 << 20),
    ] {
        if !bench.sizes.contains(&size) {
            continue;
        }
        let mut add = |name, own: Contender, other: Option<Contender>, bytes| {
            let mut contenders: Vec<_> = [own].into_iter().chain(other).collect();
            contenders
                .iter_mut()
                .try_for_each(|contender| contender(1))?;
            race(&mut contenders, bench.budget)
                .map(|times| rows.push(row(name, label, times, bytes)))
        };
        let (data, words) = (random_words(1, bytes / 4), bytes / 4);
        let (mut own, mut copy) = (queue.zeroed::<u32>(words)?, queue.zeroed(words)?);
        let mut other = peer.map(|peer| (peer, peer.allocate(words), vec![0; words]));
        let mut back = vec![0; words];

        let upload = each(|| Ok(own.copy_from_slice(&data).and_then(|()| queue.wait())?));
        let peer_upload = other.as_mut().map(|(peer, buffer, _)| {
            each_of_peer(|| {
                buffer.upload(&data);
                peer.wait();
            })
        });
        add("upload", upload, peer_upload, Some(bytes))?;

        let on_device: Contender = Box::new(|repeats| {
            Ok((0..repeats)
                .try_for_each(|_| copy.copy_from(&own))
                .and_then(|()| queue.wait())?)
        });
        add("copy on the device", on_device, None, Some(2 * bytes))?;

        let peer_download = other
            .as_mut()
            .map(|(_, buffer, back)| each_of_peer(|| buffer.download(back)));
        add(
            "download",
            each(|| Ok(copy.copy_to_slice(&mut back)?)),
            peer_download,
            Some(bytes),
        )?;
        if back != data {
            return Err(format!("{label} came back from the device changed").into());
        }

        // SAFETY: the buffer is never read.
        let allocate = each(|| Ok(unsafe { queue.uninit::<u32>(words) }.map(drop)?));
        add(
            "allocate and free",
            allocate,
            peer.map(|peer| each_of_peer(move || drop(peer.allocate(words)))),
            None,
        )?;
    }
    Ok(rows)
}
