use aptus::prelude::*;

struct Filters;

impl Filters {
    #[kernel]
    fn blur(_: Item, _: &mut f32) {}
}

trait Filter {
    #[kernel]
    fn sharpen(_: Item, _: &mut f32) {}
}

fn main() {}
