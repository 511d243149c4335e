//! Large constants, whose bytes travel beside the modules that read them.
//!
//! A module only declares such a *table*, under a name that is a digest of its content.

use aptus_llvm::{Global, Linkage, Module};
use aptus_system::Digest;

const PREFIX: &str = "aptus_table_";

pub(crate) struct Table {
    /// A C identifier.
    pub(crate) name: String,
    pub(crate) align: u32,
    pub(crate) bytes: Vec<u8>,
}

impl Table {
    pub(crate) fn name_for(digest: Digest) -> String {
        format!("{PREFIX}{digest}")
    }

    /// Defines the table in `module`, in place of any declaration.
    pub(crate) fn define(&self, module: &Module, linkage: Linkage) {
        let content = module.context().bytes(&self.bytes);
        let global = module.add_global("", content.ty(), 0);
        global.set_initializer(content);
        global.set_read_only();
        global.set_linkage(linkage);
        global.value().set_alignment(self.align);
        let is_declaration = |it: &Global| it.value().name() == self.name;
        if let Some(declaration) = module.globals().into_iter().find(is_declaration) {
            declaration.value().replace_uses(global.value());
            declaration.erase();
        }
        global.value().set_name(&self.name);
    }
}

pub(crate) fn is_table(global: Global) -> bool {
    global.value().name().starts_with(PREFIX)
}

/// Those that `module` declares or defines.
pub(crate) fn tables_in<'c>(module: &Module<'c>) -> impl Iterator<Item = Global<'c>> {
    module.globals().into_iter().filter(|&it| is_table(it))
}

pub(crate) fn names_in(module: &Module) -> Vec<String> {
    tables_in(module).map(|it| it.value().name()).collect()
}
