use aptus::prelude::*;

#[fp_accuracy(meduim, high(sine, cos))]
fn typos() {}

#[fp_accuracy(low, medium, high(sin), cuda(sin))]
fn conflicts() {}

#[fp_accuracy]
fn nothing() {}

#[fp_accuracy(high(), "low")]
fn malformed() {}

#[fp_relax(contracts)]
fn relaxed() {}

fn main() {}
