//! Prints results as Markdown, each row as soon as it is measured.

use crate::Size;
use aptus_harness::{Time, geometric_mean};
use clap::ValueEnum;

pub struct Row {
    pub name: &'static str,
    pub size: Option<Size>,
    pub extents: String,
    /// aptus first, and then the peers that took part. Empty if results were only checked.
    pub times: Vec<Time>,
    /// The bytes moved, where bandwidth is the point.
    pub bytes: Option<usize>,
}

impl Row {
    /// How many times as fast as that peer aptus is.
    pub fn speed_up(&self, peer: usize) -> Option<f64> {
        Some(self.times.get(1 + peer)?.seconds / self.times[0].seconds)
    }
}

pub struct Table {
    subject: &'static str,
    pub peers: Vec<&'static str>,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn new(subject: &'static str, peers: Vec<&'static str>) -> Self {
        Self {
            subject,
            peers,
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, row: Row) {
        if self.rows.is_empty() {
            let peers = self
                .peers
                .iter()
                .flat_map(|peer| [peer.to_string(), "speed-up".to_owned()]);
            println!();
            print_line(
                self.subject,
                "size",
                ["aptus", "GB/s"].map(String::from).into_iter().chain(peers),
            );
            println!("|---|---|{}", "--:|".repeat(2 + 2 * self.peers.len()));
        }
        let own = row.times.first();
        let bandwidth = own
            .zip(row.bytes)
            .map(|(time, bytes)| format!("{:.1}", bytes as f64 / time.seconds / 1e9));
        let peers = (0..self.peers.len()).flat_map(|peer| {
            [
                row.times.get(1 + peer).map(Time::to_string),
                row.speed_up(peer).map(|ratio| format!("{ratio:.2}x")),
            ]
        });
        let cells = [
            Some(own.map_or("right".to_owned(), Time::to_string)),
            bandwidth,
        ]
        .into_iter()
        .chain(peers);
        print_line(row.name, &row.extents, cells.map(Option::unwrap_or_default));
        self.rows.push(row);
    }

    /// Prints the geometric means, and the worst row, against each peer.
    pub fn summarise(&self) {
        for (peer, name) in self.peers.iter().enumerate() {
            let rated: Vec<_> = self
                .rows
                .iter()
                .filter_map(|row| Some((row, row.speed_up(peer)?)))
                .collect();
            let Some((worst, least)) = rated.iter().min_by(|a, b| a.1.total_cmp(&b.1)) else {
                continue;
            };
            let mean = |size: Option<Size>| {
                let chosen = rated
                    .iter()
                    .filter(|(row, _)| size.is_none() || row.size == size);
                geometric_mean(&chosen.map(|&(_, ratio)| ratio).collect::<Vec<_>>())
            };
            let sizes = Size::value_variants()
                .iter()
                .map(|&size| (size, mean(Some(size))));
            let sizes: Vec<_> = sizes
                .filter(|(_, mean)| !mean.is_nan())
                .map(|(size, mean)| format!("{size:?} {mean:.2}x").to_lowercase())
                .collect();
            let by_size = if sizes.len() > 1 {
                format!(" ({})", sizes.join(", "))
            } else {
                String::new()
            };
            println!(
                "\nOver {name}: geometric mean {:.2}x{by_size}; least {least:.2}x, {} at {}.",
                mean(None),
                worst.name,
                worst.extents
            );
        }
    }
}

fn print_line(name: &str, size: &str, cells: impl Iterator<Item = String>) {
    let cells: String = cells.map(|cell| format!(" {cell:>8} |")).collect();
    println!("| {name:<18} | {size:<16} |{cells}");
}
