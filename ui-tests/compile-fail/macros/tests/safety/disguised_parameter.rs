use aptus::{Item, kernel};

type Local<T> = aptus::Local<[T; 4096]>;

#[kernel]
fn overrun(_: Item, tile: Local<f32>) {
    tile.set(4000, 1.0);
}

fn main() {}
