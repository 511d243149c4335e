//! Aligned variables, large private arrays, constants that hold references, and volatile accesses.
//!
//! These draw on a random stream of their own, which only decides where they stand. A program
//! without them is therefore the one that its seed has always given.

use crate::program::{Generator, Type, USIZE};
use fastrand::Rng;

/// What a program has of these.
pub struct Memory {
    rng: Rng,
    /// The element type and length of the array in the variable `aligned`.
    aligned: Option<(Type, usize)>,
    /// The same for the variable `large`.
    large: Option<(Type, usize)>,
    /// The type of the values in the static `ROWS`, and its length.
    rows: Option<(Type, usize)>,
    has_volatile: bool,
}

impl Memory {
    /// Nothing yet.
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(!seed),
            aligned: None,
            large: None,
            rows: None,
            has_volatile: false,
        }
    }

    /// The variables that the program's result must depend on.
    pub fn results(&self) -> impl Iterator<Item = String> {
        let aligned = (self.aligned.into_iter()).flat_map(|(_, length)| {
            [
                format!("aligned.0[index % {length}]"),
                "misalignment(&aligned, given)".to_owned(),
            ]
        });
        let large = self
            .large
            .map(|(_, length)| format!("large[index % {length}]"));
        aligned.chain(large)
    }

    fn kinds(&self) -> Vec<Kind> {
        let kinds = [
            self.aligned
                .map(|(ty, length)| Kind::Array("aligned.0", ty, length)),
            self.large
                .map(|(ty, length)| Kind::Array("large", ty, length)),
            self.rows.map(|(ty, length)| Kind::Rows(ty, length)),
            self.has_volatile.then_some(Kind::Volatile),
        ];
        kinds.into_iter().flatten().collect()
    }

    /// One of the program's kinds, once in so many `chances`.
    fn draw(&mut self, chances: u32) -> Option<Kind> {
        let kinds = self.kinds();
        self.rng
            .choice(kinds)
            .filter(|_| self.rng.u32(..chances) == 0)
    }
}

enum Kind {
    Array(&'static str, Type, usize),
    Rows(Type, usize),
    Volatile,
}

impl Generator {
    /// Gives about half of all programs one or more of the kinds, and declares what those need.
    pub fn declare_memory(&mut self) {
        let [aligned, large, rows, volatile] = [(); 4].map(|()| self.memory.rng.u32(..6) == 0);
        if aligned {
            let (ty, length) = (self.any_type(), self.pick(&[1, 3, 32, 40]));
            let (align, value) = (self.pick(&[16, 64, 128, 128]), self.expression(ty, 1));
            self.line(format!(
                "#[derive(Clone, Copy)] #[repr(align({align}))] struct Aligned<T>(T);"
            ));
            self.line(format!("let mut aligned = Aligned([{value}; {length}]);"));
            self.memory.aligned = Some((ty, length));
        }
        if large {
            let (ty, length) = (self.any_type(), self.pick(&[300, 1024, 2500]));
            let value = self.expression(ty, 1);
            self.line(format!(
                "let mut large: [{ty}; {length}] = [{value}; {length}];"
            ));
            self.memory.large = Some((ty, length));
        }
        if rows {
            let (ty, length) = (self.any_type(), self.rng.usize(1..6));
            let rows: Vec<_> = (0..length).map(|_| self.row(ty)).collect();
            self.line(format!(
                "static ROWS: [Row<{ty}>; {length}] = [{}];",
                rows.join(", ")
            ));
            self.memory.rows = Some((ty, length));
        }
        self.memory.has_volatile = volatile;
        // Each kind is used at least once, however small the program.
        for kind in self.memory.kinds() {
            self.use_memory(kind);
        }
    }

    fn row(&mut self, ty: Type) -> String {
        let values: Vec<_> = (0..self.rng.usize(..5)).map(|_| self.literal(ty)).collect();
        let (name, own) = (
            self.pick(&["", "a", "seven", "a longer name"]),
            self.literal(ty),
        );
        let link = match self.rng.bool() {
            true => format!("Some(&&{})", self.literal(ty)),
            false => "None".to_owned(),
        };
        format!(
            "Row {{ name: {name:?}, own: {own}, values: &[{}], link: {link} }}",
            values.join(", ")
        )
    }

    /// Sometimes writes a statement that uses one of the program's kinds.
    pub fn perhaps_use_memory(&mut self) {
        if let Some(kind) = self.memory.draw(4) {
            self.use_memory(kind);
        }
    }

    /// Sometimes gives a value from one of the program's kinds, and its type.
    pub fn perhaps_read_memory(&mut self) -> Option<(String, Type)> {
        self.memory.draw(8).map(|kind| self.read_memory(kind))
    }

    fn use_memory(&mut self, kind: Kind) {
        let line = match kind {
            Kind::Array(name, ty, length) => {
                let (place, value) = (self.place_among(length), self.expression(ty, 1));
                match self.rng.u32(..5) {
                    0 => format!(
                        "{{ let (end, value) = ({place}, {value}); {name}[..end.min(40)].fill(value); }}"
                    ),
                    1 => format!(
                        "{{ let (at, value) = ({place}, {value}); write(&mut {name}[at], value); }}"
                    ),
                    _ => format!("{name}[{place}] = {value};"),
                }
            }
            Kind::Volatile if self.rng.bool() => {
                let (ty, place) = (self.any_type(), self.place_among(4));
                let value = self.expression(ty, 1);
                match self.rng.u32(..3) {
                    0 => format!(
                        "{{ let value = {value}; let at = {place}; write(&mut out[at], value.digest()); }}"
                    ),
                    1 => format!(
                        "{{ let mut all = read(out); all[{place}] ^= {value}.digest(); write(out, all); }}"
                    ),
                    _ => format!(
                        "{{ let value = {value}; let value = through(out, value); out[3] ^= value.digest(); }}"
                    ),
                }
            }
            kind => {
                let ((value, _), place) = (self.read_memory(kind), self.place_among(4));
                format!("out[{place}] ^= {value}.digest();")
            }
        };
        self.line(line);
    }

    fn read_memory(&mut self, kind: Kind) -> (String, Type) {
        let byte = Type::Int("u8");
        match kind {
            Kind::Array(name, ty, length) => (format!("{name}[{}]", self.place_among(length)), ty),
            Kind::Rows(ty, length) => {
                let row = format!("ROWS[{}]", self.place_among(length));
                let at = self.place_among(5);
                match self.rng.u32(..5) {
                    0 => (
                        format!("{row}.name.bytes().fold(1u8, u8::wrapping_add)"),
                        byte,
                    ),
                    1 => (format!("{row}.name.len()"), USIZE),
                    2 => (
                        format!("({{ let row = &{row}; **row.link.unwrap_or(&&row.own) }})"),
                        ty,
                    ),
                    3 => (
                        format!(
                            "({{ let (row, at) = ({row}, {at}); *row.values.get(at).unwrap_or(&row.own) }})"
                        ),
                        ty,
                    ),
                    _ => (
                        format!(
                            "({{ let row = read(&{row}); *row.values.last().unwrap_or(&row.own) }})"
                        ),
                        ty,
                    ),
                }
            }
            Kind::Volatile => {
                let (slice, ty) = self.pick(&[
                    ("words", Type::Int("u64")),
                    ("bytes", byte),
                    ("floats", Type::Float(32)),
                ]);
                let (length, start) = (self.pick(&[1, 2, 3, 5, 16, 40]), self.index());
                let at = self.place_among(length);
                (
                    format!(
                        "read({slice}[{start} % 1000..].first_chunk::<{length}>().unwrap())[{at}]"
                    ),
                    ty,
                )
            }
        }
    }
}
