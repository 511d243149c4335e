//! Programs whose work-items work together, on a device and on the host.

// A batch of programs may leave any of it unused.
#![allow(dead_code)]

use aptus::prelude::*;

/// Numbers that all work-items share, and that decide which barriers they reach.
pub type Plan = [u32; 4];

/// A work-item's index, and how many checks it passes before it panics.
pub type Culprit = [u32; 2];

const GROUPS: usize = 2;
const PLANS: usize = 12;

/// What a work-item can do with its group.
pub trait Team {
    /// In the launch.
    fn index(&self) -> u32;
    /// A place to panic.
    fn check(&mut self);
    fn barrier(&mut self);
    /// The `value` of the work-item `from`, modulo the size of the group.
    fn pass(&mut self, value: u32, from: u32) -> u32;
    /// The `value` of the other work-item of a pair.
    fn shuffle(&mut self, value: u32) -> u32;
    fn reduce(&mut self, value: u32) -> u32;
    fn scan(&mut self, value: u32) -> u32;
}

pub struct TeamProgram {
    pub name: &'static str,
    pub size: usize,
    pub compute: fn(&mut OnHost, Plan, &mut u32),
    pub launch: fn(&Queue, NdRange<1>, Plan, Culprit, &mut Buffer<u32>) -> aptus::Result<()>,
}

/// Defines the kernel and the `PROGRAM` of the function `compute` beside it.
#[macro_export]
macro_rules! team_program {
    ($name:literal, $size:literal, required) => {
        $crate::team_program!($name, $size #[reqd_work_group_size($size)]);
    };
    ($name:literal, $size:literal $(#[$required:meta])?) => {
        use aptus::prelude::*;

        #[kernel]
        $(#[$required])?
        fn run(item: Item, plan: Plan, culprit: Culprit, tile: Local<[u32; 32]>, out: &mut u32) {
            compute(&mut OnDevice { item, tile, culprit, checks: 0 }, plan, out);
        }

        pub const PROGRAM: TeamProgram = TeamProgram {
            name: $name,
            size: $size,
            compute: |team, plan, out| compute(team, plan, out),
            launch: |queue, range, plan, culprit, out| run::launch(queue, range, plan, culprit, out),
        };
    };
}

pub struct OnDevice {
    pub item: Item,
    pub tile: Local<[u32; 32]>,
    pub culprit: Culprit,
    pub checks: u32,
}

impl Team for OnDevice {
    fn index(&self) -> u32 {
        self.item.index() as u32
    }

    fn check(&mut self) {
        assert!(self.index() != self.culprit[0] || self.checks != self.culprit[1]);
        self.checks = self.checks.wrapping_add(1);
    }

    fn barrier(&mut self) {
        self.item.barrier();
    }

    fn pass(&mut self, value: u32, from: u32) -> u32 {
        self.tile.set(self.item.local_index() & 31, value);
        self.item.barrier();
        let passed = self
            .tile
            .get((from as usize % self.item.local_count()) & 31);
        self.item.barrier();
        passed
    }

    fn shuffle(&mut self, value: u32) -> u32 {
        self.item.sub_group().shuffle_xor(value, 1)
    }

    fn reduce(&mut self, value: u32) -> u32 {
        self.item.group().reduce(value, u32::wrapping_add)
    }

    fn scan(&mut self, value: u32) -> u32 {
        self.item.group().inclusive_scan(value, u32::wrapping_add)
    }
}

/// One run of one work-item. It is right up to the first exchange that the group has not yet had.
pub struct OnHost<'a> {
    index: usize,
    local: usize,
    /// For each exchange still ahead that the group has had, what each work-item gave.
    exchanges: std::slice::Iter<'a, Vec<u32>>,
    /// What it gives to the one after those.
    offer: Option<u32>,
    checks: u32,
}

impl OnHost<'_> {
    fn exchange(&mut self, value: u32, take: impl Fn(&[u32], usize) -> u32) -> u32 {
        match self.exchanges.next() {
            Some(values) => take(values, self.local),
            None => *self.offer.get_or_insert(value),
        }
    }
}

fn sum(values: &[u32]) -> u32 {
    values.iter().copied().fold(0, u32::wrapping_add)
}

impl Team for OnHost<'_> {
    fn index(&self) -> u32 {
        self.index as u32
    }

    fn check(&mut self) {
        self.checks += 1;
    }

    fn barrier(&mut self) {}

    fn pass(&mut self, value: u32, from: u32) -> u32 {
        self.exchange(value, |values, _| values[from as usize % values.len()])
    }

    fn shuffle(&mut self, value: u32) -> u32 {
        self.exchange(value, |values, local| values[local ^ 1])
    }

    fn reduce(&mut self, value: u32) -> u32 {
        self.exchange(value, |values, _| sum(values))
    }

    fn scan(&mut self, value: u32) -> u32 {
        self.exchange(value, |values, local| sum(&values[..=local]))
    }
}

impl TeamProgram {
    /// The result and the number of checks of each work-item. The group runs again for each exchange.
    fn run_on_host(&self, group: usize, plan: Plan) -> Vec<(u32, u32)> {
        let mut exchanges = Vec::new();
        loop {
            let run = |local| {
                let mut team = OnHost {
                    index: group * self.size + local,
                    local,
                    exchanges: exchanges.iter(),
                    offer: None,
                    checks: 0,
                };
                let mut out = 0;
                (self.compute)(&mut team, plan, &mut out);
                (team.offer, (out, team.checks))
            };
            let (offers, results): (Vec<_>, _) = (0..self.size).map(run).unzip();
            match offers.into_iter().collect() {
                Some(offers) => exchanges.push(offers),
                None => return results,
            }
        }
    }

    /// Follows each of several plans to its end, and then with a panic at some of its checks.
    pub fn compare(&self, queue: &Queue) -> Option<String> {
        let (mut rng, items) = (fastrand::Rng::with_seed(0), GROUPS * self.size);
        let run = |plan, culprit| {
            let mut out = queue.zeroed(items)?;
            (self.launch)(
                queue,
                NdRange::new(items, self.size),
                plan,
                culprit,
                &mut out,
            )?;
            out.to_vec()
        };
        for _ in 0..PLANS {
            let plan = [(); 4].map(|()| rng.u32(..));
            let groups = (0..GROUPS).flat_map(|group| self.run_on_host(group, plan));
            let (wanted, checks): (Vec<_>, Vec<_>) = groups.unzip();
            let got = run(plan, [u32::MAX, 0]);
            if got.as_ref() != Ok(&wanted) {
                return Some(format!(
                    "{plan:?} gives {got:?}, and on the host {wanted:?}"
                ));
            }
            for item in [0, rng.usize(..items), rng.usize(..items), items - 1] {
                let last = checks[item].checked_sub(1);
                for check in last.into_iter().flat_map(|last| [rng.u32(..=last), last]) {
                    let got = run(plan, [item as u32, check]).map_err(|error| error.kind());
                    if got != Err(ErrorKind::KernelPanicked) {
                        return Some(format!(
                            "{plan:?} gives {got:?}, where item {item} fails check {check}"
                        ));
                    }
                }
            }
        }
        None
    }
}
