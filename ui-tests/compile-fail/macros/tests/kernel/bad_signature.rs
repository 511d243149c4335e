use aptus::prelude::*;

#[kernel]
fn no_item(_: &mut f32) {}

#[kernel]
fn no_parameters() {}

#[kernel]
async fn asynchronous(_: Item) {}

#[kernel]
fn returns(_: Item) -> f32 {
    0.0
}

#[kernel]
fn borrows<'a>(_: Item, _: &'a [f32]) {}

#[kernel]
struct NotAFunction;

struct Owner;

impl Owner {
    #[kernel]
    fn method(&self, _: Item) {}
}

// The functions are still there, and launching a faulty kernel adds no error.
fn main() {
    let _ = returns(Item::new([0], [1]));
    let _ = returns::launch(&Queue::new(&Device::cpu()).unwrap(), 1);
}
