//! The owner of types, constants and modules. Each thread has its own.

use super::api::{Ref, c_string, take_message};
use super::{Llvm, LlvmError, Module, Type, Value, call};
use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;

pub struct Context {
    pub(super) raw: Ref,
    pub(super) llvm: Llvm,
    /// LLVM holds its address, so it is shared, as a `Box` could not be.
    errors: Rc<RefCell<Vec<String>>>,
}

/// Without a handler, LLVM prints an error and ends the process.
extern "C" fn collect_errors(info: Ref, errors: Ref) {
    const ERROR: i32 = 0;
    if call!(LLVMGetDiagInfoSeverity(info)) == ERROR {
        // SAFETY: this is the pointer that `Context::new` registered, and the context outlives its diagnostics.
        let errors = unsafe { &*errors.cast::<RefCell<Vec<String>>>() };
        errors
            .borrow_mut()
            .push(take_message(call!(LLVMGetDiagInfoDescription(info))));
    }
}

impl Context {
    pub fn new(llvm: Llvm) -> Self {
        let context = Self {
            raw: call!(LLVMContextCreate()),
            llvm,
            errors: Rc::default(),
        };
        let errors = Rc::as_ptr(&context.errors).cast_mut().cast();
        call!(LLVMContextSetDiagnosticHandler(
            context.raw,
            collect_errors as extern "C" fn(Ref, Ref),
            errors
        ));
        call!(LLVMContextSetDiscardValueNames(context.raw, 1));
        // Bitcode lists each kind of metadata that its context has met, and rustc has one of its own for assembly.
        // With that kind always there, assembly elsewhere in a crate does not change the bitcode of a kernel.
        let kind = c"srcloc";
        call!(LLVMGetMDKindIDInContext(
            context.raw,
            kind.as_ptr(),
            kind.count_bytes() as u32
        ));
        context
    }

    pub fn llvm(&self) -> Llvm {
        self.llvm
    }

    /// Fails with the errors reported since the last check, if there are any or if `failed`.
    pub(super) fn check(&self, failed: bool) -> Result<(), LlvmError> {
        let errors = self.errors.take();
        if failed || !errors.is_empty() {
            Err(LlvmError(errors.join("\n")))
        } else {
            Ok(())
        }
    }

    pub fn module(&self, name: &str) -> Module<'_> {
        Module::own(
            self,
            call!(LLVMModuleCreateWithNameInContext(
                c_string(name).as_ptr(),
                self.raw
            )),
        )
    }

    /// Reads a whole module.
    pub fn parse(&self, bitcode: &[u8]) -> Result<Module<'_>, LlvmError> {
        let (buffer, mut module) = (borrow_buffer(bitcode), null_mut());
        let failed = call!(LLVMParseBitcodeInContext2(
            self.raw,
            buffer,
            &raw mut module
        ));
        call!(LLVMDisposeMemoryBuffer(buffer));
        self.check(failed != 0)?;
        Ok(Module::own(self, module))
    }

    /// Reads a module in LLVM's textual form. From then on the context keeps the names of values.
    pub fn parse_text(&self, text: &str) -> Result<Module<'_>, LlvmError> {
        call!(LLVMContextSetDiscardValueNames(self.raw, 0));
        let (mut module, mut message) = (null_mut(), null_mut());
        let buffer = call!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
            text.as_ptr().cast(),
            text.len(),
            c"".as_ptr()
        ));
        // The call frees the buffer.
        match call!(LLVMParseIRInContext(
            self.raw,
            buffer,
            &raw mut module,
            &raw mut message
        )) {
            0 => Ok(Module::own(self, module)),
            _ => Err(LlvmError(take_message(message))),
        }
    }

    /// Reads a module's symbols. Its function bodies look empty, and only [`Module::link`] reads them.
    pub fn parse_lazily<'c>(&'c self, bitcode: &'c [u8]) -> Result<Module<'c>, LlvmError> {
        let mut module = null_mut();
        let failed = call!(LLVMGetBitcodeModuleInContext2(
            self.raw,
            borrow_buffer(bitcode),
            &raw mut module
        ));
        self.check(failed != 0)?;
        Ok(Module::own(self, module))
    }

    /// A type of this context, which lasts as long as that does, whatever it was reached through.
    pub fn keep(&self, ty: Type) -> Type<'_> {
        assert_eq!(call!(LLVMGetTypeContext(ty.0)), self.raw);
        Type::wrap(ty.0)
    }

    /// A constant array of bytes.
    pub fn bytes(&self, bytes: &[u8]) -> Value<'_> {
        const WITHOUT_NUL: i32 = 1;
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        Value::wrap(call!(LLVMConstStringInContext2(
            self.raw,
            start,
            len,
            WITHOUT_NUL
        )))
    }

    pub fn void(&self) -> Type<'_> {
        Type::wrap(call!(LLVMVoidTypeInContext(self.raw)))
    }

    pub fn int(&self, bits: u32) -> Type<'_> {
        Type::wrap(call!(LLVMIntTypeInContext(self.raw, bits)))
    }

    pub fn f16(&self) -> Type<'_> {
        Type::wrap(call!(LLVMHalfTypeInContext(self.raw)))
    }

    pub fn f32(&self) -> Type<'_> {
        Type::wrap(call!(LLVMFloatTypeInContext(self.raw)))
    }

    pub fn f64(&self) -> Type<'_> {
        Type::wrap(call!(LLVMDoubleTypeInContext(self.raw)))
    }

    pub fn pointer(&self) -> Type<'_> {
        self.pointer_in(0)
    }

    pub fn pointer_in(&self, address_space: u32) -> Type<'_> {
        Type::wrap(call!(LLVMPointerTypeInContext(self.raw, address_space)))
    }
}

fn borrow_buffer(bytes: &[u8]) -> Ref {
    call!(LLVMCreateMemoryBufferWithMemoryRange(
        bytes.as_ptr().cast(),
        bytes.len(),
        c"".as_ptr(),
        0
    ))
}

impl Drop for Context {
    fn drop(&mut self) {
        call!(LLVMContextDispose(self.raw));
    }
}
