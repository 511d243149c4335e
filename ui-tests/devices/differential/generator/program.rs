//! The frame of a program: its variables, its result and the kind of kernel that calls it.

use crate::memory::Memory;
use fastrand::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Int(&'static str),
    Float(u32),
    Bool,
}

pub const USIZE: Type = Type::Int("usize");

const COMMON: [Type; 7] = [
    Type::Int("u32"),
    Type::Int("i32"),
    Type::Int("u64"),
    USIZE,
    Type::Float(32),
    Type::Float(64),
    Type::Bool,
];
const RARE: [&str; 7] = ["u8", "i8", "u16", "i16", "i64", "u128", "i128"];

const LAUNCHES: [&str; 20] = [
    "line",
    "line",
    "line",
    "line",
    "grid",
    "grid",
    "grid",
    "grid",
    "line",
    "line",
    "line",
    "grid",
    "grid",
    "grid",
    "groups [1, 64]",
    "groups [2, 16]",
    "groups [5, 4]",
    "groups [4, 8] sub_groups",
    "any_groups",
    "any_groups sub_groups",
];

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(name) => f.write_str(name),
            Self::Float(bits) => write!(f, "f{bits}"),
            Self::Bool => f.write_str("bool"),
        }
    }
}

pub struct Generator {
    pub rng: Rng,
    pub text: String,
    /// The types that the program computes with.
    pub types: Vec<Type>,
    pub mutable: Vec<(String, Type)>,
    pub readable: Vec<(String, Type)>,
    /// The element type and length of the variable `array`, if there is one.
    pub array: Option<(Type, usize)>,
    /// Whether there are the variables `pair` and `choice`.
    pub composites: bool,
    /// Whether it may panic in a work-item that really gets there.
    pub reckless: bool,
    pub memory: Memory,
    /// Whether it has the kinds of [`access`](crate::access).
    pub has_accesses: bool,
    pub loops: usize,
    names: usize,
}

impl Generator {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    pub fn any_type(&mut self) -> Type {
        self.pick(&self.types.clone())
    }

    pub fn fresh_name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text += "\n";
    }
}

pub fn generate(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut types: Vec<_> = (0..rng.usize(1..3))
        .map(|_| COMMON[rng.usize(..COMMON.len())])
        .collect();
    types.extend(
        [USIZE, Type::Int(RARE[rng.usize(..RARE.len())])]
            .into_iter()
            .take(rng.usize(1..=2)),
    );
    let mut g = Generator {
        composites: rng.u32(..6) == 0,
        reckless: rng.u32(..4) == 0,
        rng,
        text: String::new(),
        types,
        mutable: Vec::new(),
        readable: Vec::new(),
        array: None,
        memory: Memory::new(seed),
        has_accesses: seed >= crate::access::FIRST_SEED,
        loops: 0,
        names: 0,
    };
    let launch = g.pick(&LAUNCHES);
    g.line(format!(
        "mod seed_{seed} {{\nuse super::*;\ncrate::program!(\"seed {seed}\", {launch});"
    ));
    g.line("fn compute(input: Input, out: &mut [u64; 4]) {");
    g.line("let Input { index, row, column, seen, given, words, bytes, floats } = input;");
    let composites = std::mem::take(&mut g.composites);
    for ty in g.types.clone() {
        let (name, value) = (g.fresh_name(), g.expression(ty, 1));
        g.line(format!("let mut {name}: {ty} = {value};"));
        g.mutable.push((name.clone(), ty));
        g.readable.push((name, ty));
    }
    if g.one_in(3) {
        let (ty, length) = (g.any_type(), g.pick(&[2, 3, 5, 8, 24]));
        let value = g.expression(ty, 1);
        g.line(format!(
            "let mut array: [{ty}; {length}] = [{value}; {length}];"
        ));
        g.array = Some((ty, length));
    }
    if composites {
        let (pair, choice) = (g.pair(), g.choice());
        g.line(format!(
            "let mut pair = {pair};\nlet mut choice = {choice};"
        ));
        g.composites = true;
    }
    if g.has_accesses {
        g.line("let mut sum = seen;");
        g.access(2);
    } else if !crate::PLAIN_SEEDS.contains(&seed) {
        g.declare_memory();
    }
    // Small programs find most faults, and build in a fraction of the time.
    let depth = g.pick(&[1, 1, 1, 2, 2, 2, 2, 3]);
    for _ in 0..g.rng.usize(1..4) {
        g.statement(depth);
    }
    let mut results: Vec<_> = g
        .mutable
        .iter()
        .map(|variable| variable.0.clone())
        .collect();
    results.extend(
        g.array
            .map(|(_, length)| format!("array[index % {length}]")),
    );
    results.extend(
        composites
            .then(|| ["pair".to_owned(), "choice".to_owned()])
            .into_iter()
            .flatten(),
    );
    results.extend(g.memory.results());
    for (position, result) in results.iter().enumerate() {
        let digest = match g.has_accesses {
            true => "sum".to_owned(),
            false => format!("out[{}]", position % 4),
        };
        g.line(format!(
            "{digest} = {digest}.rotate_left(7) ^ {result}.digest();"
        ));
    }
    if g.has_accesses {
        g.line("out[given.small % 4] = sum;");
    }
    g.line("}\n}");
    g.text
}
