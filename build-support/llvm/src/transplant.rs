//! Moving code to a fresh module.

use super::{Function, Global, Linkage, Module, Slot, call};

impl<'c> Module<'c> {
    /// Moves the functions and globals, without debug information, to a module that has nothing else.
    ///
    /// The linker gathers flags, assembly and named metadata from every module that it reads, and
    /// the C API cannot remove them. Local symbols lose their names too, so equal code gives equal bitcode.
    pub fn transplant(self) -> Self {
        self.strip_debug_info();
        let fresh = self.context().module("");
        fresh.copy_target(&self);
        for function in self.functions() {
            if !function.is_declaration() || function.value().is_used() {
                move_function(function, &fresh);
            }
        }
        for (index, global) in self.globals().into_iter().enumerate() {
            move_global(global, index, &fresh);
        }
        fresh
    }
}

fn move_function<'c>(old: Function<'c>, to: &Module<'c>) {
    let local = old.linkage().is_local();
    let name = if local {
        "local".to_owned()
    } else {
        old.name()
    };
    let new = to.add_function(&name, old.signature());
    if local {
        new.set_linkage(Linkage::Internal);
    }
    new.set_calling_convention(call!(LLVMGetFunctionCallConv(old.0)));

    let slots = [Slot::Function, Slot::Result].into_iter();
    for slot in slots.chain((0..old.params().len()).map(Slot::Param)) {
        new.copy_attributes(old, slot);
    }
    new.take_body(old);
    old.value().replace_uses(new.value());
}

fn move_global<'c>(old: Global<'c>, index: usize, to: &Module<'c>) {
    let name = match old.initializer() {
        Some(_) => format!("constant.{index}"),
        None => old.value().name(),
    };
    let new = to.add_global(&name, old.value_type(), 0);
    if let Some(initializer) = old.initializer() {
        new.set_initializer(initializer);
        new.set_linkage(Linkage::Private);
    }
    if old.is_read_only() {
        new.set_read_only();
    }
    call!(LLVMSetThreadLocal(new.0, old.is_thread_local().into()));
    call!(LLVMSetUnnamedAddress(
        new.0,
        call!(LLVMGetUnnamedAddress(old.0))
    ));
    new.value().set_alignment(old.value().alignment());
    old.value().replace_uses(new.value());
}
