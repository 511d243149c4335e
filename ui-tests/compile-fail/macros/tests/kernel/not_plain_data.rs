use aptus::prelude::*;

#[kernel]
fn flags(_: Item, _on: bool, _names: &[String], _out: &mut char) {}

#[kernel]
fn narrow(_: Item, _counts: &[std::sync::atomic::AtomicU8]) {}

fn main() {}
