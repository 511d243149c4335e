use aptus::prelude::*;

fn two_parts_for_writing(buffer: &mut Buffer<u8>) {
    drop((buffer.slice_mut(..2), buffer.slice_mut(1..)));
}

fn a_cast_beside_a_writer(buffer: &mut Buffer<u32>) {
    let bytes = buffer.cast::<u8>();
    buffer.fill_zero().unwrap();
    drop(bytes);
}

fn elements_in_place_outlive_their_buffer(buffer: Buffer<u8>) -> u8 {
    let elements = buffer.as_slice().unwrap();
    drop(buffer);
    elements[0]
}

fn host_data_changes_while_shared(queue: &Queue, data: &mut [u8]) {
    let shared = queue.share(data).unwrap();
    data[0] = 1;
    drop(shared);
}

fn a_part_leaves_the_closure(queue: &Queue, data: &mut [u8]) {
    let _part = queue.share_mut(data, |buffer| Ok(buffer.slice_mut(..)));
}

fn main() {}
