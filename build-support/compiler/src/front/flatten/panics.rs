//! Replaces Rust's panics with calls to `aptus.panic`, and notes where each was and what it said.

use super::message::{message, pointee, text};
use crate::diagnostic::{Tracer, is_standard, rust_path};
use crate::front::link::is_panic;
use crate::ir::intrinsics::declare_facts;
use aptus_core::record::PanicSite;
use aptus_core::requirements::Location;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Function, Module, Value};
use std::collections::HashMap;

pub(super) fn cut(module: &Module, sites: &mut Vec<PanicSite>) {
    let functions = module.functions();
    let starters: HashMap<_, _> = (functions.iter().copied())
        .filter(|&function| function.is_declaration() && is_panic(function))
        .map(|function| (function, rust_path(&function.name())))
        .collect();
    if starters.is_empty() {
        return;
    }
    let (context, tracer) = (module.context(), Tracer::new(module));
    let number = context.int(32);
    let panic = module.declare(
        &Intrinsic::Panic.symbol(),
        context.void().function(&[number]),
    );
    declare_facts(panic);
    // Numbers follow the order of the code, so that they do not change when lines do.
    let (mut cuts, mut numbers) = (Vec::new(), HashMap::new());
    for block in functions.into_iter().flat_map(Function::blocks) {
        let call = block.last_instruction().previous_instruction();
        if let Some((call, path)) =
            call.and_then(|call| Some((call, starters.get(&call.callee()?)?)))
        {
            let key = (location(call, &tracer), message(call, path));
            let site = *numbers
                .entry(key)
                .or_insert_with_key(|(location, message)| {
                    sites.push(PanicSite {
                        location: location.clone(),
                        message: message.clone(),
                    });
                    sites.len() as u32 - 1
                });
            cuts.push((call, site));
        }
    }
    for (call, site) in cuts {
        Builder::before(module, call).call(panic, &[number.constant(site)]);
        call.erase();
    }
}

/// The line that the host would report, unless that lies in a library.
fn location<'c>(call: Value<'c>, tracer: &Tracer<'c>) -> Location {
    let reported = call
        .arguments()
        .last()
        .and_then(|&argument| caller_location(argument));
    let file_name =
        |location: &Location| location.file.rsplit(['/', '\\']).next().map(str::to_owned);
    let in_library = |reported: &Location| {
        (tracer.trace(call).take_while(|frame| frame.is_library()))
            .map(|frame| frame.location())
            .any(|frame| frame.line == reported.line && file_name(&frame) == file_name(reported))
    };
    (reported.filter(|reported| !is_standard(&reported.file) && !in_library(reported)))
        .unwrap_or_else(|| tracer.user_location(call))
}

/// Reads a constant `core::panic::Location`: a pointer to the file's name, its length, the line and the column.
fn caller_location(pointer: Value) -> Option<Location> {
    let location = pointee(pointer)?;
    let numbers: [u8; 16] = location.element(1)?.as_bytes()?.try_into().ok()?;
    let numbers = u128::from_le_bytes(numbers);
    Some(Location {
        file: text(location.element(0)?, numbers as u64)?,
        line: (numbers >> 64) as u32,
        column: (numbers >> 96) as u32,
    })
}
