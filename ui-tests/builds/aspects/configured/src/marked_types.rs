//! `uses_aspects` on types, and attributes in other crates.

use aptus::prelude::*;
use aptus_aspects_helpers::{Packed, declared, third};
use std::marker::PhantomData;

#[uses_aspects(atomic64)]
#[derive(Clone, Copy)]
enum Ticket {
    Drawn(u32),
    Void,
}

struct Holder {
    tickets: Option<[(u8, Ticket); 2]>,
}

mod elsewhere {
    pub struct Ticket(pub u32);
}

fn number(ticket: &Ticket) -> u32 {
    match *ticket {
        Ticket::Drawn(number) => number,
        Ticket::Void => 0,
    }
}

needs! {
    declared_in_another_crate(x: f32, out: &mut f32) { *out = declared(x) } => [Atomic64];
    used_in_another_crate(x: f32, out: &mut f32) { *out = third(x) } => [Fp64];

    a_variable(out: &mut u32) { let _ticket = Ticket::Void; *out = 1 } => [Atomic64];
    a_reference(x: u32, out: &mut u32) { *out = number(&Ticket::Drawn(x)) } => [Atomic64];
    nested_by_value(out: &mut u32) { let holder = Holder { tickets: None }; *out = holder.tickets.is_some().into() } => [Atomic64];
    generic_and_from_another_crate(x: u32, out: &mut u32) { *out = Packed(x).get() } => [Fp16];
    declared_in_the_function(out: &mut u32) { #[uses_aspects(fp16)] struct Inner(u32); let inner = Inner(1); *out = inner.0 } => [Fp16];

    only_a_raw_pointer(x: usize, out: &mut u32) { let pointer = x as *const Ticket; *out = pointer.is_null().into() } => [];
    only_a_phantom(out: &mut u32) { let _marker = PhantomData::<Ticket>; *out = 1 } => [];
    only_a_namesake(x: u32, out: &mut u32) { let ticket = elsewhere::Ticket(x); *out = ticket.0 } => [];
    only_in_a_callee_behind_a_constant(out: &mut u32) { *out = if const { 1 > 2 } { number(&Ticket::Void) } else { 1 } } => [];
}
