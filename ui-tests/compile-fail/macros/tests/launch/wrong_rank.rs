use aptus::prelude::*;

#[kernel]
fn line(_: Item, _out: &mut f32) {}

fn main() -> aptus::Result<()> {
    let queue = Queue::new(&Device::cpu())?;
    line::launch(&queue, NdRange::new([8, 2], [8, 2]), &mut queue.zeroed(16)?)
}
