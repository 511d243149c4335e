//! Accesses that a vectoriser can do without gathers: rows, neighbouring fields and small tables. Also arithmetic on bytes.
//!
//! Only programs from [`FIRST_SEED`] have these. What they read goes into the variable `sum`. They write their output
//! without reading it, which lets a back end run a work-item twice.

use crate::program::{Generator, Type, USIZE};

pub const FIRST_SEED: u64 = 500_000;

/// Each has at least 1,430 elements.
const SLICES: [&str; 6] = [
    "words",
    "bytes",
    "floats",
    "aptus::bytemuck::cast_slice::<u64, u8>(words)",
    "aptus::bytemuck::cast_slice::<u64, i16>(words)",
    "aptus::bytemuck::cast_slice::<u64, u32>(words)",
];

impl Generator {
    pub fn access(&mut self, depth: u32) {
        match self.rng.u32(..8) {
            0..=2 if depth > 0 => self.walk_row(depth - 1),
            0 | 3 => self.read_fields(),
            1 | 4 => self.look_up(),
            2 | 5 => {
                let value = self.byte_arithmetic(3);
                self.absorb(&value);
            }
            _ => self.write_fields(),
        }
    }

    fn absorb(&mut self, value: &str) {
        self.line(format!("sum = sum.rotate_left(7) ^ ({value}).digest();"));
    }

    /// An index of at most 1,100, or in a reckless program one that may be close to the end of a slice.
    fn start(&mut self) -> String {
        let end = if self.reckless {
            self.pick(&[1100, 1400])
        } else {
            1100
        };
        match self.rng.u32(..5) {
            0 => "row * 31".to_owned(),
            1 => format!(
                "(column as u8 as usize) * {}",
                self.pick(&["2", "4", "(given.small - 1)"])
            ),
            2 => format!("{} % {end}", self.expression(USIZE, 1)),
            _ => format!("{} % {end}", self.index()),
        }
    }

    fn walk_row(&mut self, depth: u32) {
        let (slice, start, k) = (self.pick(&SLICES), self.start(), self.fresh_name());
        let count = match self.rng.u32(..3) {
            0 => format!("{} % 50", self.index()),
            _ => format!("given.small * {}", self.rng.usize(1..10)),
        };
        let (step, order) = (self.pick(&[1, 1, 2, 3]), self.pick(&["", "", ".rev()"]));
        self.line(format!("let {k}_start = {start};"));
        self.line(format!(
            "'loop{}: for {k} in (0..{count}){order} {{",
            self.loops
        ));
        self.loops += 1;
        for _ in 0..self.rng.usize(1..3) {
            let offset = self.pick(&[0, 0, 1, 5, 70]);
            let index =
                format!("{k}_start.wrapping_add({k}.wrapping_mul({step})).wrapping_add({offset})");
            match self.one_in(3) {
                true => self.absorb(&format!(
                    "{slice}.get({index}.wrapping_add(400)).copied().unwrap_or_default()"
                )),
                false => self.absorb(&format!("{slice}[{index}]")),
            }
            if self.one_in(3) {
                self.block(depth, &[(&k, USIZE)]);
            }
        }
        self.loops -= 1;
        self.line("}");
    }

    fn read_fields(&mut self) {
        let (slice, start, name) = (self.pick(&SLICES), self.start(), self.fresh_name());
        let span = self.pick(&[2, 3, 5, 9, 20]);
        self.line(format!("let {name} = {start};"));
        for _ in 0..self.rng.usize(2..6) {
            let offset = self.rng.usize(..span);
            self.absorb(&format!("{slice}[{name}.wrapping_add({offset})]"));
        }
    }

    fn look_up(&mut self) {
        let index = self.index();
        if self.rng.bool() {
            let (slice, start) = (
                self.pick(&SLICES),
                self.pick(&["0", "row", "given.length - 9"]),
            );
            let mask = self.pick(&[1, 7, 31, 100]);
            let element = format!("{slice}.get({start} + ({index} & {mask})).copied()");
            return self.absorb(&format!("{element}.unwrap_or_default()"));
        }
        let ty = Type::Int(self.pick(&["u8", "i16", "u32"]));
        let length = self.pick(&[2, 3, 16, 17, 33, 70, 128]);
        let values = Vec::from_iter((0..length).map(|_| self.literal(ty))).join(", ");
        self.absorb(&format!(
            "{{ static TABLE: [{ty}; {length}] = [{values}]; TABLE[({index} ^ sum as usize) % {length}] }}"
        ));
    }

    /// An `i32` whose range follows from those of the bytes.
    fn byte_arithmetic(&mut self, depth: u32) -> String {
        if depth == 0 {
            let byte = format!("bytes[index % 1400 + {}]", self.rng.usize(..3));
            return match self.rng.u32(..6) {
                0 => format!("({}i32)", self.pick(&[-128, -1, 1, 127, 128, 255, 256])),
                1 => format!("({byte} as i8 as i32)"),
                _ => format!("({byte} as i32)"),
            };
        }
        let (left, right) = (
            self.byte_arithmetic(depth - 1),
            self.byte_arithmetic(depth - 1),
        );
        let number = self.pick(&[1, 2, 3, 7, 8]);
        match self.rng.u32(..10) {
            0 => format!("({left} {} {right})", self.pick(&["&", "|", "^"])),
            1 => format!("({left} {} {number})", self.pick(&[">>", "<<", "/"])),
            2 => format!("{left}.wrapping_abs()"),
            3 => format!("(({left} as u32).min({right} as u32) as i32)"),
            4 => format!(
                "(({left} {} {right}) as i32)",
                self.pick(&["<", ">=", "=="])
            ),
            5 => format!("({left} as {} as i32)", self.pick(&["u8", "i8", "u16"])),
            _ => {
                let methods = ["wrapping_add", "wrapping_sub", "wrapping_mul", "min", "max"];
                format!("{left}.{}({right})", self.pick(&methods))
            }
        }
    }

    /// Stores integers of mixed sizes into the output, most often side by side.
    fn write_fields(&mut self) {
        let mut offset = self.rng.usize(..16);
        for _ in 0..self.rng.usize(2..7) {
            let size = self.pick(&[1, 2, 4, 4, 8]);
            let (place, bits) = (offset.div_ceil(size) % (32 / size), 8 * size);
            let value = match self.rng.u32(..4) {
                0 => "given.large".to_owned(),
                _ => format!("(sum >> {})", self.rng.u32(..9)),
            };
            self.line(format!(
                "aptus::bytemuck::cast_slice_mut::<u64, u{bits}>(out)[{place}] = {value} as u{bits};"
            ));
            offset = (place + 1) * size + usize::from(self.one_in(8));
        }
    }
}
