use aptus::prelude::*;

#[kernel]
fn borrow(_: Item, tile: Local<[f32; 4]>) {
    let _element: &f32 = &tile[0];
}

fn main() {}
