//! Code generation.

use super::api::{Ref, c_string, take_buffer, take_message};
use super::{Llvm, LlvmError, Module, call};
use std::ptr::null_mut;

/// A code generator for one processor. It makes position-independent code.
pub struct TargetMachine {
    pub(super) raw: Ref,
    triple: String,
}

#[derive(Clone, Copy, Debug)]
pub enum FileKind {
    Assembly = 0,
    Object = 1,
}

impl TargetMachine {
    pub fn new(_: Llvm, triple: &str, cpu: &str, features: &str) -> Result<Self, LlvmError> {
        const AGGRESSIVE: i32 = 3;
        Self::at_level(AGGRESSIVE, triple, cpu, features)
    }

    /// One that does not optimise.
    pub fn quick(_: Llvm, triple: &str, cpu: &str, features: &str) -> Result<Self, LlvmError> {
        Self::at_level(0, triple, cpu, features)
    }

    fn at_level(level: i32, triple: &str, cpu: &str, features: &str) -> Result<Self, LlvmError> {
        const PIC: i32 = 2;
        const DEFAULT_CODE_MODEL: i32 = 0;
        let (mut target, mut message) = (null_mut(), null_mut());
        let [c_triple, cpu, features] = [triple, cpu, features].map(c_string);
        if call!(LLVMGetTargetFromTriple(
            c_triple.as_ptr(),
            &raw mut target,
            &raw mut message
        )) != 0
        {
            return Err(LlvmError(take_message(message)));
        }
        let (c_triple, cpu, features) = (c_triple.as_ptr(), cpu.as_ptr(), features.as_ptr());
        let raw = call!(LLVMCreateTargetMachine(
            target,
            c_triple,
            cpu,
            features,
            level,
            PIC,
            DEFAULT_CODE_MODEL
        ));
        Ok(Self {
            raw,
            triple: triple.to_owned(),
        })
    }

    /// Gives `module` this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        call!(LLVMSetTarget(module.raw, c_string(&self.triple).as_ptr()));
        let layout = call!(LLVMCreateTargetDataLayout(self.raw));
        call!(LLVMSetModuleDataLayout(module.raw, layout));
        call!(LLVMDisposeTargetData(layout));
    }

    /// Verifies `module`, since the code generator may crash on bad IR, and compiles it.
    pub fn emit(&self, module: Module, kind: FileKind) -> Result<Vec<u8>, LlvmError> {
        module.verify()?;
        let (mut message, mut buffer) = (null_mut(), null_mut());
        let (machine, kind) = (self.raw, kind as i32);
        if call!(LLVMTargetMachineEmitToMemoryBuffer(
            machine,
            module.raw,
            kind,
            &raw mut message,
            &raw mut buffer
        )) != 0
        {
            return Err(LlvmError(take_message(message)));
        }
        let bytes = take_buffer(buffer);
        module.context().check(false).map(|()| bytes)
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        call!(LLVMDisposeTargetMachine(self.raw));
    }
}
