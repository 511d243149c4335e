//! Random statements. Each is on its own line, so that a panic's line names it.

use crate::program::{Generator, Type, USIZE};

impl Generator {
    pub fn statement(&mut self, depth: u32) {
        self.perhaps_use_memory();
        if self.has_accesses && self.rng.bool() {
            return self.access(depth);
        }
        match self.rng.u32(..if depth == 0 { 10 } else { 21 }) {
            0 => self.write_output(),
            1 | 2 if self.array.is_some() => self.change_array(),
            3 if self.composites => self.change_composite(),
            4 => self.leave(),
            5 | 6 if self.reckless => self.risk_panic(),
            10..=13 | 19.. => self.branch(depth - 1),
            14 => self.dispatch(depth - 1),
            15..=18 => self.repeat(depth - 1),
            _ => {
                let (name, ty) = self.pick(&self.mutable.clone());
                let depth = self.rng.u32(1..4);
                let value = self.expression(ty, depth);
                self.line(format!("{name} = {value};"));
            }
        }
    }

    /// Statements that can also read `bound`.
    pub fn block(&mut self, depth: u32, bound: &[(&str, Type)]) {
        let outer = self.readable.len();
        self.readable
            .extend(bound.iter().map(|&(name, ty)| (name.to_owned(), ty)));
        for _ in 0..self.rng.usize(1..3) {
            self.statement(depth);
        }
        self.readable.truncate(outer);
    }

    fn write_output(&mut self) {
        let ty = self.any_type();
        let (place, value) = (self.place_among(4), self.expression(ty, 2));
        self.line(format!("out[{place}] = ({value}).digest();"));
    }

    pub fn place_among(&mut self, length: usize) -> String {
        match self.rng.u32(..3) {
            0 => self.rng.usize(..length).to_string(),
            1 => format!("given.small % {length}"),
            _ => format!("{} % {length}", self.expression(USIZE, 1)),
        }
    }

    fn change_array(&mut self) {
        let Some((ty, length)) = self.array else {
            return;
        };
        let (place, other, value) = (
            self.place_among(length),
            self.place_among(length),
            self.expression(ty, 2),
        );
        let line = match self.rng.u32(..8) {
            0 => format!("{{ let (a, b) = ({place}, {other}); array.swap(a, b); }}"),
            1 => format!("{{ let (end, value) = ({place}, {value}); array[..end].fill(value); }}"),
            2 => format!("{{ let from = {place}; array.copy_within(from.., 0); }}"),
            3 => format!("{{ let end = {place}; array[..=end].reverse(); }}"),
            _ => format!("array[{place}] = {value};"),
        };
        self.line(line);
    }

    fn change_composite(&mut self) {
        let line = match self.rng.u32(..3) {
            0 => format!("pair = {};", self.pair()),
            1 => format!("pair.small = {};", self.expression(Type::Int("u8"), 2)),
            _ => format!("choice = {};", self.choice()),
        };
        self.line(line);
    }

    pub fn pair(&mut self) -> String {
        let [small, real, large] =
            [Type::Int("u8"), Type::Float(32), Type::Int("u64")].map(|ty| self.expression(ty, 1));
        format!("Pair {{ small: {small}, real: {real}, large: {large} }}")
    }

    pub fn choice(&mut self) -> String {
        let [first, second, count, x, y] = [
            Type::Bool,
            Type::Bool,
            Type::Int("u32"),
            Type::Float(32),
            Type::Int("i16"),
        ]
        .map(|ty| self.expression(ty, 1));
        format!(
            "if {first} {{ Choice::Count({count}) }} else if {second} {{ Choice::Point {{ x: {x}, y: {y} }} }} else {{ Choice::Nothing }}"
        )
    }

    fn leave(&mut self) {
        let condition = self.expression(Type::Bool, 2);
        let loops = self.loops;
        let way = match loops {
            loops if loops == 0 || self.one_in(6) => "return".to_owned(),
            loops => format!(
                "{} 'loop{}",
                self.pick(&["break", "continue"]),
                self.rng.usize(..loops)
            ),
        };
        self.line(format!("if {condition} {{ {way}; }}"));
    }

    fn risk_panic(&mut self) {
        let (value, rare) = (self.expression(USIZE, 2), self.pick(&[97, 97, 1009]));
        let line = match self.rng.u32(..5) {
            0 => format!("assert!({value} % {rare} != 50);"),
            1 => format!("out[0] ^= words[index + {value} % {rare} / 50];"),
            2 => format!("out[1] ^= (1000 / ({value} % {rare} ^ 50)) as u64;"),
            3 => format!("out[2] ^= ({value} % {rare} ^ 50).checked_sub(1).unwrap() as u64;"),
            _ => format!("out[3] ^= (({value} % {rare} ^ 50) - 1) as u64;"),
        };
        self.line(line);
    }

    fn branch(&mut self, depth: u32) {
        let condition = self.expression(Type::Bool, 2);
        self.line(format!("if {condition} {{"));
        self.block(depth, &[]);
        if self.rng.bool() {
            self.line("} else {");
            self.block(depth, &[]);
        }
        self.line("}");
    }

    fn dispatch(&mut self, depth: u32) {
        let arms: &[(&str, &[(&str, Type)])] = if self.composites && self.rng.bool() {
            self.line("match choice {");
            &[
                ("Choice::Count(count)", &[("count", Type::Int("u32"))]),
                (
                    "Choice::Point { x, y }",
                    &[("x", Type::Float(32)), ("y", Type::Int("i16"))],
                ),
                ("Choice::Nothing", &[]),
            ]
        } else {
            let value = self.expression(USIZE, 2);
            self.line(format!("match {value} % 6 {{"));
            &[("0", &[]), ("1 | 4", &[]), ("_", &[])]
        };
        for (pattern, bound) in arms {
            self.line(format!("{pattern} => {{"));
            self.block(depth.min(1), bound);
            self.line("}");
        }
        self.line("}");
    }

    fn repeat(&mut self, depth: u32) {
        let (label, name) = (format!("'loop{}", self.loops), self.fresh_name());
        let count = format!("{} % 7", self.expression(USIZE, 1));
        let head = match self.rng.u32(..6) {
            0 => format!("{label}: for {name} in 0..given.small {{"),
            1 => format!("{label}: for {name} in (0..={count}).rev() {{"),
            2 => format!(
                "{label}: for {name} in bytes.iter().skip({}).take({count}).map(|&byte| byte as usize) {{",
                self.index()
            ),
            3 => format!("{label}: for {name} in 0..{count} {{"),
            _ => format!(
                "let mut {name} = 0usize;\n{label}: while {name} < 9 && {} {{\n{name} += 1;",
                self.expression(Type::Bool, 2)
            ),
        };
        self.line(head);
        self.loops += 1;
        self.block(depth, &[(&name, USIZE)]);
        self.loops -= 1;
        self.line("}");
    }
}
