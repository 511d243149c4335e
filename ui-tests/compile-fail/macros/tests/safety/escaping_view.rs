use aptus::prelude::*;

fn outlives_host_data(queue: &Queue) -> aptus::View<'static, u8> {
    let data = [0; 4];
    queue.share(&data).unwrap()
}

fn writes_shared_data(queue: &Queue, data: &[u8]) {
    queue.share(data).unwrap().fill_zero().unwrap();
}

fn swaps_a_part_for_an_owner(owner: &mut Buffer<u8>, other: &mut Buffer<u8>) {
    std::mem::swap(&mut *owner.slice_mut(..), &mut **other);
}

fn main() {}
