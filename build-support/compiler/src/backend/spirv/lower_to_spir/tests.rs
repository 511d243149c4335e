use super::{lower_to_spir, used_params};
use crate::backend::spirv::remove_freezes::remove_freezes;
use crate::error::Error;
use crate::testing::{kernel, printed, with_module};
use aptus_core::abi::ParamKind::{LocalSlice, Scatter};
use aptus_core::opencl::Argument;
use aptus_core::proof::Given;

/// The new module or the error, for a kernel with these `globals` and this `body`.
fn lowered(globals: &str, body: &str) -> String {
    let ir = format!(
        "{globals}
        define void @aptus.kernel(ptr %buffer, ptr %local, i64 %n) {{
          {body}
          ret void
        }}"
    );
    let declared = [
        Argument::Buffer(0),
        Argument::LocalSlice(1),
        Argument::Given(Given::Len(0)),
    ];
    with_module(&ir, |module| {
        let params = used_params(module, &declared.map(Some)).unwrap();
        match lower_to_spir(module, &kernel(&[Scatter, LocalSlice]), &params, "k") {
            Ok(mut spir) => {
                remove_freezes(&mut spir);
                printed(&spir)
            }
            Err(error) => error.to_string(),
        }
    })
}

#[test]
fn a_pointer_is_generic_only_if_its_sources_differ() {
    let body = "%is_zero = icmp eq i64 %n, 0
        %either = select i1 %is_zero, ptr %buffer, ptr %local
        %x = load i32, ptr %either
        %element = getelementptr inbounds i32, ptr %local, i64 %n
        store i32 %x, ptr %element";
    insta::assert_snapshot!(lowered("", body), @r"
    define spir_kernel void @k(ptr addrspace(1) %0, ptr addrspace(3) %1, i64 %2) {
      br label %4
    4:
      %5 = icmp eq i64 %2, 0
      %6 = addrspacecast ptr addrspace(1) %0 to ptr addrspace(4)
      %7 = addrspacecast ptr addrspace(3) %1 to ptr addrspace(4)
      %8 = select i1 %5, ptr addrspace(4) %6, ptr addrspace(4) %7
      %9 = load i32, ptr addrspace(4) %8, align 4
      %10 = getelementptr i32, ptr addrspace(3) %1, i64 %2
      store i32 %9, ptr addrspace(3) %10, align 4
      ret void
    }
    ");
}

#[test]
fn flags_undefined_values_and_unused_arguments_go() {
    let body = "%next = add nuw i64 %n, undef
        %shifted = shl i64 %next, %n
        store i64 %shifted, ptr %buffer, align 16";
    insta::assert_snapshot!(lowered("", body), @r"
    define spir_kernel void @k(ptr addrspace(1) %0, i64 %1) {
      br label %3
    3:
      %4 = add i64 %1, 0
      %5 = and i64 %1, 63
      %6 = shl i64 %4, %5
      store i64 %6, ptr addrspace(1) %0, align 8
      ret void
    }
    ");
}

#[test]
fn barriers_and_atomics_become_builtins() {
    let body = "%old = atomicrmw add ptr %local, i32 1 monotonic
        call void @aptus.barrier()
        store atomic i32 %old, ptr %buffer release, align 4";
    insta::assert_snapshot!(lowered("", body), @r"
    define spir_kernel void @k(ptr addrspace(1) %0, ptr addrspace(3) %1) {
      br label %3
    3:
      %4 = call spir_func i32 @_Z18__spirv_AtomicIAddPU3AS3jjjj(ptr addrspace(3) %1, i32 2, i32 0, i32 1)
      call spir_func void @_Z7barrierj(i32 3)
      call spir_func void @_Z19__spirv_AtomicStorePU3AS1jjjj(ptr addrspace(1) %0, i32 1, i32 772, i32 %4)
      ret void
    }
    ");
}

#[test]
fn a_compare_and_swap_succeeded_if_it_found_what_it_expected() {
    let body = "%pair = cmpxchg ptr %buffer, i64 %n, i64 7 acquire monotonic
        %stored = extractvalue { i64, i1 } %pair, 1
        %byte = zext i1 %stored to i8
        fence release
        store i8 %byte, ptr %buffer";
    insta::assert_snapshot!(lowered("", body), @r"
    define spir_kernel void @k(ptr addrspace(1) %0, i64 %1) {
      br label %3
    3:
      %4 = call spir_func i64 @_Z29__spirv_AtomicCompareExchangePU3AS1mjjjmm(ptr addrspace(1) %0, i32 1, i32 784, i32 784, i64 7, i64 %1)
      %5 = icmp eq i64 %4, %1
      %6 = select i1 %5, i8 1, i8 0
      call spir_func void @_Z21__spirv_MemoryBarrierjj(i32 1, i32 772)
      store i8 %6, ptr addrspace(1) %0, align 1
      ret void
    }
    ");
}

#[test]
fn an_f64_that_is_only_moved_becomes_an_integer() {
    let body = "%x = load double, ptr %buffer
        store double %x, ptr %local";
    insta::assert_snapshot!(lowered("", body), @r"
    define spir_kernel void @k(ptr addrspace(1) %0, ptr addrspace(3) %1) {
      br label %3
    3:
      %4 = load i64, ptr addrspace(1) %0, align 8
      store i64 %4, ptr addrspace(3) %1, align 8
      ret void
    }
    ");
}

#[test]
fn a_cast_of_a_cast_starts_from_the_first_value() {
    let body = "%byte = trunc i64 %n to i8
        %word = zext i8 %byte to i32
        store i32 %word, ptr %buffer";
    insta::assert_snapshot!(lowered("", body), @r"
    define spir_kernel void @k(ptr addrspace(1) %0, i64 %1) {
      br label %3
    3:
      %4 = trunc i64 %1 to i8
      %5 = trunc i64 %1 to i32
      %6 = and i32 %5, 255
      store i32 %6, ptr addrspace(1) %0, align 4
      ret void
    }
    ");
}

#[test]
fn a_variable_of_a_large_alignment_is_aligned_by_hand() {
    let body = "%variable = alloca i32, align 128
        store i32 1, ptr %variable";
    insta::assert_snapshot!(lowered("", body), @r"
    define spir_kernel void @k() {
      %1 = alloca [32 x i32], align 4
      br label %2
    2:
      %3 = addrspacecast ptr %1 to ptr addrspace(4)
      %4 = ptrtoint ptr addrspace(4) %3 to i64
      %5 = sub i64 0, %4
      %6 = and i64 %5, 127
      %7 = getelementptr i8, ptr %1, i64 %6
      store i32 1, ptr %7, align 4
      ret void
    }
    ");
}

#[test]
fn constants_become_words_and_other_globals_local_memory() {
    let body = "%x = load i32, ptr getelementptr ({ i8, i32 }, ptr @constant, i64 0, i32 1)
        store i32 %x, ptr @shared";
    let globals = "@constant = constant { i8, i32 } { i8 1, i32 2 }
        @shared = external global [12 x i8]";
    insta::assert_snapshot!(lowered(globals, body), @r"
    @table = internal addrspace(1) constant [1 x i64] [i64 8589934593], align 8
    @k.local = internal addrspace(3) global [2 x i64] undef, align 8
    define spir_kernel void @k() {
      %1 = getelementptr i8, ptr addrspace(1) @table, i64 4
      br label %2
    2:
      %3 = load i32, ptr addrspace(1) %1, align 4
      store i32 %3, ptr addrspace(3) @k.local, align 4
      ret void
    }
    ");
}

#[test]
fn addresses_in_constants_are_stored_by_a_second_entry() {
    let body = "%address = load i64, ptr @reference
        store i64 %address, ptr %buffer";
    let globals = "@numbers = constant [2 x i32] [i32 7, i32 0]
        @reference = constant ptr getelementptr (i32, ptr @numbers, i64 1)";
    insta::assert_snapshot!(lowered(globals, body), @r"
    @table = internal addrspace(1) global [2 x i64] zeroinitializer, align 8
    @table.1 = internal addrspace(1) constant [2 x i64] [i64 0, i64 7], align 8
    @table.2 = internal addrspace(1) constant [2 x i64] [i64 0, i64 12], align 8
    define spir_kernel void @k(ptr addrspace(1) %0) {
      %2 = getelementptr i8, ptr addrspace(1) @table, i64 0
      br label %3
    3:
      %4 = load i64, ptr addrspace(1) %2, align 8
      store i64 %4, ptr addrspace(1) %0, align 8
      ret void
    }
    define spir_kernel void @k_relocate() {
      br label %1
    1:
      %2 = phi i64 [ 0, %0 ], [ %6, %1 ]
      %3 = getelementptr i8, ptr addrspace(1) @table.1, i64 %2
      %4 = load i64, ptr addrspace(1) %3, align 8
      %5 = getelementptr i8, ptr addrspace(1) @table, i64 %2
      store i64 %4, ptr addrspace(1) %5, align 8
      %6 = add i64 %2, 8
      %7 = icmp eq i64 %6, 16
      br i1 %7, label %8, label %1
    8:
      br label %9
    9:
      %10 = phi i64 [ 0, %8 ], [ %19, %9 ]
      %11 = getelementptr i8, ptr addrspace(1) @table.2, i64 %10
      %12 = load i64, ptr addrspace(1) %11, align 8
      %13 = add i64 %10, 8
      %14 = getelementptr i8, ptr addrspace(1) @table.2, i64 %13
      %15 = load i64, ptr addrspace(1) %14, align 8
      %16 = ptrtoint ptr addrspace(1) @table to i64
      %17 = add i64 %16, %15
      %18 = getelementptr i8, ptr addrspace(1) @table, i64 %12
      store i64 %17, ptr addrspace(1) %18, align 1
      %19 = add i64 %10, 16
      %20 = icmp eq i64 %19, 16
      br i1 %20, label %21, label %9
    21:
      ret void
    }
    ");
}

#[test]
fn a_narrow_atomic_is_refused() {
    let body = "%old = atomicrmw add ptr %buffer, i8 1 monotonic";
    insta::assert_snapshot!(lowered("", body), @r"the kernel uses an atomic of 8 bits, where OpenCL has 32 and 64");
}

#[test]
fn what_is_not_legal_is_refused() {
    let body = "%x = load <4 x i32>, ptr %buffer";
    insta::assert_snapshot!(lowered("", body), @r"the kernel has a read of a SIMD vector of 4 lanes, which cannot be translated to SPIR-V");
}

#[test]
fn a_kernel_may_use_no_more_arguments_than_every_driver_takes() {
    let used = |count: usize| {
        let list = Vec::from_iter((0..count).map(|index| format!("i64 %p{index}"))).join(", ");
        let ir = format!("define void @aptus.kernel({list}) {{ call void @use({list}) ret void }}");
        let declared = vec![Some(Argument::PanicTag); count];
        with_module(&ir, |module| {
            used_params(module, &declared).map(|params| params.len())
        })
    };
    assert!(matches!(used(128), Ok(128)));
    assert!(matches!(used(129), Err(Error::Lacks(_))));
}
