//! Programs of branches and loops around barriers, with places to panic between them.

use fastrand::Rng;

/// From this one on, a seed gives such a program.
pub const FIRST_SEED: u64 = 1_000_000;

/// Who runs a statement.
#[derive(Clone, Copy, PartialEq)]
enum Party {
    Group,
    Some,
}

struct Generator {
    rng: Rng,
    text: String,
    has_checks: bool,
    has_shuffles: bool,
    has_array: bool,
    /// The counters of the loops around the statement that the whole group runs.
    turns: Vec<String>,
}

pub fn generate(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let launch = ["8, required", "32, required", "12", "20"][rng.usize(..4)];
    let mut g = Generator {
        has_checks: rng.u32(..4) != 0,
        has_shuffles: rng.u32(..8) == 0,
        has_array: seed.is_multiple_of(2),
        rng,
        text: String::new(),
        turns: Vec::new(),
    };
    for _ in 0..g.rng.u32(2..5) {
        g.statement(Party::Group, 3);
    }
    if g.has_array {
        g.text += "a ^= kept[b as usize % 4];\n";
    }
    format!(
        "mod seed_{seed} {{\nuse crate::team::*;\ncrate::team_program!(\"seed {seed}\", {launch});\n\
         fn compute(team: &mut impl Team, plan: Plan, out: &mut u32) {{\n\
         let (mut a, mut b, mut c) = (team.index(), team.index() ^ plan[0], *out);\n\
         let mut kept = [a, 1, b, 2];\n\
         {}*out = a ^ b.rotate_left(9) ^ c.rotate_left(18);\n}}\n}}\n",
        g.text
    )
}

impl Generator {
    fn variable(&mut self) -> &'static str {
        let all = [
            "a",
            "b",
            "c",
            "*out",
            "kept[a as usize % 4]",
            "kept[plan[1] as usize % 4]",
        ];
        all[self.rng.usize(..if self.has_array { 6 } else { 4 })]
    }

    /// A number below 4 that the whole group shares.
    fn shared(&mut self) -> String {
        let planned = format!("plan[{}]", self.rng.u32(..4));
        match self.rng.choice(&self.turns) {
            Some(turn) if self.rng.bool() => format!("(({turn} ^ {planned}) & 3)"),
            _ => format!("({planned} & 3)"),
        }
    }

    fn shared_condition(&mut self) -> String {
        let test = ["== 1", "< 2", "!= 0"][self.rng.usize(..3)];
        format!("{} {test}", self.shared())
    }

    fn own_condition(&mut self) -> String {
        match self.rng.u32(..4) {
            0 => "team.index() == 0".to_owned(),
            1 => format!("team.index() > {}", self.shared()),
            _ => format!("{} >> {} & 1 == 1", self.variable(), self.rng.u32(..4)),
        }
    }

    fn block(&mut self, head: &str, party: Party, depth: u32) {
        self.text += &format!("{head} {{\n");
        for _ in 0..self.rng.u32(1..4) {
            self.statement(party, depth - 1);
        }
        self.text += "}\n";
    }

    fn statement(&mut self, party: Party, depth: u32) {
        let (to, from, other) = (self.variable(), self.variable(), self.variable());
        let is_group = party == Party::Group;
        let line = match self.rng.u32(..if depth == 0 { 11 } else { 20 }) {
            0..3 if self.has_checks => "team.check();".to_owned(),
            3..6 if is_group => format!("{to} = team.pass({from}, {other});"),
            6 if is_group => "team.barrier();".to_owned(),
            7 if is_group && self.has_shuffles => format!("{to} = team.shuffle({from});"),
            7 if is_group => {
                let operation = ["reduce", "scan"][self.rng.usize(..2)];
                format!("{to} = team.{operation}({from});")
            }
            8 if is_group => {
                let leave = match self.turns.is_empty() {
                    true => "return",
                    false => ["return", "break", "continue"][self.rng.usize(..3)],
                };
                format!("if {} == 3 {{ {leave}; }}", self.shared())
            }
            11..14 => {
                let condition = match is_group && self.rng.u32(..8) == 0 {
                    true => format!("team.reduce({from}) & 1 == 0"),
                    false => self.shared_condition(),
                };
                return self.branch(&condition, party, depth);
            }
            14..17 if is_group => {
                let turn = format!("turn_{depth}");
                let head = format!("for {turn} in 0..{}", self.shared());
                self.turns.push(turn);
                self.block(&head, party, depth);
                self.turns.pop();
                return;
            }
            17 | 18 => {
                let condition = self.own_condition();
                return self.branch(&condition, Party::Some, depth);
            }
            19 => return self.block(&format!("for _ in 0..{from} & 3"), Party::Some, depth),
            _ => format!(
                "{to} = ({from}).wrapping_mul({}).wrapping_add({other});",
                self.rng.u32(..50) * 2 + 3
            ),
        };
        self.text += &format!("{line}\n");
    }

    fn branch(&mut self, condition: &str, party: Party, depth: u32) {
        self.block(&format!("if {condition}"), party, depth);
        if self.rng.u32(..3) == 0 {
            self.block("else", party, depth);
        }
    }
}
