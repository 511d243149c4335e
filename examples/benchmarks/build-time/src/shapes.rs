//! Sources that grow in one way each.

pub struct Shape {
    /// What the size counts.
    pub name: &'static str,
    pub size: usize,
    /// The items of a program, at a size.
    pub source: fn(usize) -> String,
}

const fn shape(name: &'static str, size: usize, source: fn(usize) -> String) -> Shape {
    Shape { name, size, source }
}

pub const SHAPES: &[Shape] = &[
    shape("kernels", 250, wide),
    shape("calls in a chain", 250, deep),
    shape("ways to reach a helper", 1 << 13, |n| {
        repeated(n, "a = a.wrapping_mul(a | 3).rotate_left(5) ^ 7")
    }),
    shape("bounds checks", 1 << 11, |n| {
        repeated(n, "a = a.wrapping_mul(3) ^ x[(a ^ k) as usize]")
    }),
    shape("branches", 1 << 11, |n| {
        repeated(n, "if a & k != 0 { a ^= x.get(a as usize).unwrap_or(&k) }")
    }),
    shape("loops", 1 << 11, |n| {
        repeated(
            n,
            "while a > k { a = a.wrapping_mul(k) >> 9 }; a ^= x.len() as u32",
        )
    }),
    shape("barriers", 1 << 9, |n| {
        repeated(n, "item.barrier(); a ^= x[(a ^ k) as usize]")
    }),
    shape("private arrays", 1 << 10, |n| {
        repeated(n, "a ^= [a >> 1, k, a ^ k, 7][a as usize % 4]")
    }),
    shape("linked statics", 1250, linked_statics),
    shape("kernels with one 1 MiB table", 4, table_readers),
];

const HELPERS: usize = 20;

/// Kernels that each call three of a few helpers, of which some use `f64`.
fn wide(kernels: usize) -> String {
    let helpers = (0..HELPERS).map(|index| {
        let float = if index % 7 == 0 { "f64" } else { "f32" };
        format!("fn helper{index}(x: &[f32]) -> f32 {{ (x[{index}] as {float} * 0.{index}1 + 1.0) as f32 }}\n")
    });
    let kernels = (0..kernels).map(|index| {
        let calls = [1, 3, 7].map(|step| format!("helper{}(x)", index / step % HELPERS));
        format!("#[kernel]\nfn kernel{index}(_: Item, x: &[f32], y: &mut f32) {{ *y = {index}.0 + {} }}\n", calls.join(" * "))
    });
    helpers.chain(kernels).collect()
}

/// One kernel with a use of `f64` at the end of a chain of calls.
fn deep(depth: usize) -> String {
    let links: String = (0..depth)
        .map(|index| {
            format!(
                "fn link{index}(x: &[f32], y: f32) -> f32 {{ link{}(x, y * x[{}]) + 1.0 }}\n",
                index + 1,
                index % 7
            )
        })
        .collect();
    format!(
        "{links}fn link{depth}(_: &[f32], y: f32) -> f32 {{ (y as f64 * 0.1) as f32 }}\n\
         #[kernel]\n#[device_has(fp64)]\nfn chain(_: Item, x: &[f32], y: &mut f32) {{ *y = link0(x, *y) }}\n"
    )
}

/// One kernel that runs `statement` so many `times`, a power of two, through helpers that each call the next twice.
/// `a` is the running value, and `k` counts the times.
fn repeated(times: usize, statement: &str) -> String {
    let signature = "(item: &Item, x: &[u32], mut a: u32, k: u32) -> u32";
    let helpers = String::from_iter((0..times.ilog2()).map(|level| {
        let (above, half) = (level + 1, 1 << level);
        format!("fn level{above}{signature} {{ level{level}(item, x, level{level}(item, x, a, k), k + {half}) }}\n")
    }));
    format!(
        "fn level0{signature} {{ {statement}; a }}\n{helpers}\
         #[kernel]\nfn long(item: Item, x: &[u32], y: &mut u32) {{ *y = level{}(&item, x, *y, 1) }}\n",
        times.ilog2()
    )
}

/// One kernel that walks a list of statics.
fn linked_statics(count: usize) -> String {
    let node = |index| {
        format!(
            "static NODE{}: Node = Node({index}, Some(&NODE{index}));\n",
            index + 1
        )
    };
    format!(
        "struct Node(u32, Option<&'static Node>);\nstatic NODE0: Node = Node(0, None);\n{}\
         #[kernel]\nfn walk(_: Item, y: &mut u32) {{ *y = (0..*y).fold(&NODE{count}, |node, _| node.1.unwrap_or(node)).0 }}\n",
        String::from_iter((0..count).map(node))
    )
}

fn table_readers(kernels: usize) -> String {
    let kernel = |index| {
        format!(
            "#[kernel]\nfn reader{index}(_: Item, y: &mut u32) {{ *y = TABLE[*y as usize + {index}].into() }}\n"
        )
    };
    "static TABLE: [u8; 1 << 20] = *include_bytes!(\"table\");\n".to_owned()
        + &String::from_iter((0..kernels).map(kernel))
}
