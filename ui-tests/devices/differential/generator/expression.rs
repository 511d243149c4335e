//! Random expressions, all of whose results Rust defines exactly.
//!
//! Loads and divisions are guarded by `given.length` and `given.zero`, whose meaning the compiler
//! cannot see. The checks behind the guards stay in the code, and would fail in every idle lane.

use crate::program::{Generator, Type, USIZE};

impl Generator {
    pub fn expression(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 || self.one_in(7) {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        match (self.rng.u32(..10), ty) {
            (0, _) => {
                let [condition, then, otherwise] =
                    [Type::Bool, ty, ty].map(|ty| self.expression(ty, depth));
                format!("(if {condition} {{ {then} }} else {{ {otherwise} }})")
            }
            (_, Type::Bool) => self.condition(depth),
            (1 | 2, _) => {
                let from = self.any_type();
                convert(self.expression(from, depth), from, ty)
            }
            (_, Type::Int(_)) => self.integer(ty, depth),
            (_, Type::Float(_)) => self.float(ty, depth),
        }
    }

    fn leaf(&mut self, ty: Type) -> String {
        if let Some((text, from)) = self.perhaps_read_memory() {
            return convert(text, from, ty);
        }
        let same: Vec<_> = self
            .readable
            .iter()
            .filter(|variable| variable.1 == ty)
            .cloned()
            .collect();
        let (text, from) = match self.rng.u32(..16) {
            0..=4 if !same.is_empty() => self.pick(&same),
            5 | 6 if !self.readable.is_empty() => self.pick(&self.readable.clone()),
            7 if self.array.is_some() => {
                let (ty, length) = self.array.expect("there is one");
                (format!("array[{}]", self.place_among(length)), ty)
            }
            8 if self.composites => {
                let (field, ty) = self.pick(&[
                    ("small", Type::Int("u8")),
                    ("real", Type::Float(32)),
                    ("large", Type::Int("u64")),
                ]);
                (format!("pair.{field}"), ty)
            }
            9 | 10 => (self.literal(ty), ty),
            11 => (
                self.pick(&[
                    "given.small",
                    "given.large",
                    "given.length",
                    "(seen as usize)",
                ])
                .to_owned(),
                USIZE,
            ),
            12 | 13 => (self.index(), USIZE),
            _ => self.load(),
        };
        convert(text, from, ty)
    }

    pub fn literal(&mut self, ty: Type) -> String {
        match ty {
            Type::Bool => self.rng.bool().to_string(),
            _ if self.one_in(4) => format!("{ty}::{}", self.pick(&["MIN", "MAX"])),
            Type::Int(_) => format!("{}{ty}", self.pick(&[0, 1, 2, 3, 7, 16, 31, 64, 100, 127])),
            Type::Float(_) => format!(
                "({}{ty})",
                self.pick(&["0.0", "-0.0", "1.0", "-2.5", "0.1", "1e-40", "3e9"])
            ),
        }
    }

    fn load(&mut self) -> (String, Type) {
        let (slice, ty) = self.pick(&[
            ("words", Type::Int("u64")),
            ("bytes", Type::Int("u8")),
            ("floats", Type::Float(32)),
        ]);
        let index = self.index();
        (
            format!(
                "({{ let at = {index}; if at < given.length {{ {slice}[at] }} else {{ 5 as {ty} }} }})"
            ),
            ty,
        )
    }

    /// The forms that real kernels index with, and that the vectoriser therefore tells apart.
    pub fn index(&mut self) -> String {
        let id = match self.rng.u32(..8) {
            0 => self.index(),
            1 if !self.readable.is_empty() => {
                let (name, ty) = self.pick(&self.readable.clone());
                convert(name, ty, USIZE)
            }
            _ => self.pick(&["index", "index", "column", "row"]).to_owned(),
        };
        let number = self.pick(&[
            "1",
            "2",
            "3",
            "4",
            "16",
            "300",
            "512",
            "given.small",
            "given.length / 2",
            "given.length",
        ]);
        match self.rng.u32(..18) {
            0 => format!("{id}.wrapping_add({number})"),
            1 => format!("{id}.wrapping_sub({number})"),
            2 | 3 => format!("{id}.wrapping_mul({number})"),
            4 => format!("{id}.saturating_sub({number})"),
            5 => format!("{id}.{}({number})", self.pick(&["min", "max"])),
            6 | 7 => format!("({id} {} ({number}))", self.pick(&["%", "/", "^", "|"])),
            8 => format!("({id} & ({number}) - 1)"),
            9 => format!("({id} >> {})", self.pick(&[1, 4, 8])),
            10 => format!("given.length.wrapping_sub({id})"),
            11 => format!(
                "(({id} as {}).wrapping_add(({number}) as _) as usize)",
                self.pick(&["u32", "i32", "u8", "i8"])
            ),
            12 => format!("(({id} as i32).wrapping_sub(40).clamp(0, 600) as usize)"),
            13 => format!(
                "({{ let next = {id}.wrapping_add(1); if next < {number} {{ next }} else {{ 0 }} }})"
            ),
            _ => id,
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let relation = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match self.rng.u32(..8) {
            0 => {
                let [left, right] = [(); 2].map(|()| self.expression(Type::Bool, depth));
                format!("({left} {} {right})", self.pick(&["&&", "||", "^"]))
            }
            1 | 2 => format!(
                "({} {relation} {})",
                self.index(),
                self.pick(&["0", "17", "given.small", "given.length / 3", "row"])
            ),
            3 => format!("({} % 3 == 1)", self.expression(USIZE, depth)),
            _ => {
                let ty = self.any_type();
                format!(
                    "({} {relation} {})",
                    self.expression(ty, depth),
                    self.expression(ty, depth)
                )
            }
        }
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let [left, right] = [(); 2].map(|()| self.expression(ty, depth));
        let arithmetic = self.pick(&["add", "sub", "mul"]);
        match self.rng.u32(..16) {
            0..=4 => format!("{left}.wrapping_{arithmetic}({right})"),
            5 => format!("{left}.saturating_{arithmetic}({right})"),
            6 => format!("{left}.checked_{arithmetic}({right}).unwrap_or(9)"),
            7 | 8 => format!("({left} {} {right})", self.pick(&["&", "|", "^"])),
            9 => format!(
                "{left}.{}({right} as u32)",
                self.pick(&[
                    "wrapping_shl",
                    "wrapping_shr",
                    "rotate_left",
                    "rotate_right"
                ])
            ),
            10 => format!("{left}.{}({right})", self.pick(&["min", "max"])),
            11 => format!(
                "({left}.{}() as {ty})",
                self.pick(&[
                    "count_ones",
                    "leading_zeros",
                    "trailing_zeros",
                    "swap_bytes",
                    "reverse_bits"
                ])
            ),
            12 => format!(
                "({left} {} {})",
                self.pick(&["/", "%"]),
                self.pick(&[3, 7, 8, 100])
            ),
            13 => format!("({left}.cmp(&{right}) as i8 as {ty})"),
            _ => {
                let divide = self.pick(&["wrapping_div", "wrapping_rem", "wrapping_rem_euclid"]);
                format!(
                    "({{ let by = {right}; if by == given.zero as {ty} {{ by }} else {{ {left}.{divide}(by) }} }})"
                )
            }
        }
    }

    fn float(&mut self, ty: Type, depth: u32) -> String {
        let [left, right] = [(); 2].map(|()| self.expression(ty, depth));
        match self.rng.u32(..12) {
            0..=5 => format!("({left} {} {right})", self.pick(&["+", "-", "*", "/"])),
            6 => format!("{left}.mul_add({right}, {})", self.leaf(ty)),
            // Which zero these pick is left open.
            7 => format!("({left}.{}({right}) + 0.0)", self.pick(&["min", "max"])),
            8 if self.one_in(3) => format!("({left} % {right})"),
            9 => format!("(-{left})"),
            _ => format!(
                "{left}.{}()",
                self.pick(&[
                    "abs",
                    "sqrt",
                    "floor",
                    "ceil",
                    "trunc",
                    "round",
                    "round_ties_even",
                    "fract"
                ])
            ),
        }
    }
}

fn convert(text: String, from: Type, to: Type) -> String {
    match (from, to) {
        _ if from == to => text,
        (_, Type::Bool) => format!("({text}.digest() & 1 == 1)"),
        (Type::Bool, _) => format!("({text} as u8 as {to})"),
        _ => format!("({text} as {to})"),
    }
}
