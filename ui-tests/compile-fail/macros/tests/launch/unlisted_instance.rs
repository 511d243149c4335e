use aptus::prelude::*;

#[kernel(instances(<f32>, <f64>))]
fn fill<T: Pod>(_: Item, value: T, out: &mut T) {
    *out = value;
}

fn main() -> aptus::Result<()> {
    let queue = Queue::new(&Device::cpu())?;
    fill::launch::<u8>(&queue, 1, 0, &mut queue.zeroed(1)?)
}
