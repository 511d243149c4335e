use aptus::prelude::*;

#[kernel]
fn copy(item: Item, x: &[f32], y: &mut f32) {
    *y = x[item.index()];
}

fn main() -> aptus::Result<()> {
    let queue = Queue::new(&Device::cpu())?;
    let (doubles, mut singles) = (queue.zeroed::<f64>(1)?, queue.zeroed::<f32>(1)?);
    copy::launch(&queue, 1, &doubles, &mut singles)
}
