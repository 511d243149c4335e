use super::expand_intrinsics;
use crate::backend::spirv::legalise::testing::{FLOATS, evaluate, literal, pairs};
use crate::testing::{after, with_module};
use aptus_llvm::Module;

fn expand(module: &mut Module) {
    expand_intrinsics(module).unwrap();
}

#[test]
fn intrinsics_become_arithmetic_or_builtins_and_hints_go() {
    let ir = "define float @aptus.kernel(i32 %x, i32 %y, float %f, i1 %c, ptr %out) {
          call void @llvm.assume(i1 %c)
          %least = call i32 @llvm.umin.i32(i32 %x, i32 %y)
          store i32 %least, ptr %out
          %root = call float @llvm.sqrt.f32(float %f)
          ret float %root
        }";
    insta::assert_snapshot!(after(ir, expand), @r"
    define float @aptus.kernel(i32 %x, i32 %y, float %f, i1 %c, ptr %out) {
      %1 = icmp ult i32 %x, %y
      %2 = select i1 %1, i32 %x, i32 %y
      store i32 %2, ptr %out, align 4
      %3 = call spir_func float @_Z4sqrtf(float %f)
      ret float %3
    }
    ");
}

#[test]
fn zeros_are_counted_in_whole_words() {
    let ir = "define i8 @aptus.kernel(i8 %x) {
          %zeros = call i8 @llvm.cttz.i8(i8 %x, i1 false)
          ret i8 %zeros
        }";
    insta::assert_snapshot!(after(ir, expand), @r"
    define i8 @aptus.kernel(i8 %x) {
      %1 = zext i8 %x to i32
      %2 = or i32 %1, 256
      %3 = lshr i32 %2, 0
      %4 = call spir_func i32 @_Z3ctzj(i32 %3)
      %5 = icmp eq i32 %3, 0
      %6 = select i1 %5, i32 0, i32 0
      %7 = add i32 %4, %6
      %8 = trunc i32 %7 to i8
      ret i8 %8
    }
    ");
}

#[test]
fn an_unknown_intrinsic_is_refused_by_name() {
    let ir = "define i64 @aptus.kernel() {
          %time = call i64 @llvm.readcyclecounter()
          ret i64 %time
        }";
    insta::assert_snapshot!(with_module(ir, expand_intrinsics).unwrap_err(), @r"the kernel has the intrinsic `readcyclecounter`, which cannot be translated to SPIR-V");
}

#[test]
fn integer_intrinsics_agree_with_rust() {
    type Function = fn(u8, u8) -> u8;
    let functions: [(&str, Function); 13] = [
        ("smin.i8(X, Y)", |x, y| (x as i8).min(y as i8) as u8),
        ("umax.i8(X, Y)", u8::max),
        ("scmp.i8.i8(X, Y)", |x, y| (x as i8).cmp(&(y as i8)) as u8),
        ("ucmp.i8.i8(X, Y)", |x, y| x.cmp(&y) as u8),
        ("abs.i8(X, i1 false)", |x, _| (x as i8).unsigned_abs()),
        ("uadd.sat.i8(X, Y)", u8::saturating_add),
        ("usub.sat.i8(X, Y)", u8::saturating_sub),
        ("sadd.sat.i8(X, Y)", |x, y| {
            (x as i8).saturating_add(y as i8) as u8
        }),
        ("ssub.sat.i8(X, Y)", |x, y| {
            (x as i8).saturating_sub(y as i8) as u8
        }),
        ("fshl.i8(X, X, Y)", |x, y| x.rotate_left(y.into())),
        ("fshr.i8(X, X, Y)", |x, y| x.rotate_right(y.into())),
        ("fshl.i8(X, Y, i8 3)", |x, y| x << 3 | y >> 5),
        ("bitreverse.i8(X)", |x, _| x.reverse_bits()),
    ];
    let pairs = pairs(&[0, 1, 11, 127, 128, 200, 255]);
    for (call, function) in functions {
        let calls = Vec::from_iter(pairs.iter().map(|&(x, y)| {
            let call = call.replace('X', &format!("i8 {}", x as i8));
            format!(
                "call i8 @llvm.{}",
                call.replace('Y', &format!("i8 {}", y as i8))
            )
        }));
        let expected = Vec::from_iter(pairs.iter().map(|&(x, y)| u64::from(function(x, y))));
        assert_eq!(evaluate(expand, "i8", &calls), expected, "{call}");
    }
}

#[test]
fn conversions_saturate_as_in_rust() {
    let convert = |name| {
        let call = |x| format!("call i8 @llvm.{name}.sat.i8.f64(double {})", literal(x));
        evaluate(expand, "i8", &FLOATS.map(call))
    };
    assert_eq!(convert("fptoui"), FLOATS.map(|x| u64::from(x as u8)));
    assert_eq!(convert("fptosi"), FLOATS.map(|x| u64::from(x as i8 as u8)));
}

#[test]
fn each_float_is_in_just_its_own_class() {
    for (x, own) in FLOATS.into_iter().zip([2, 3, 3, 4, 5, 6, 7, 8, 8, 8, 9, 1]) {
        let call = |class| {
            format!(
                "call i1 @llvm.is.fpclass.f64(double {}, i32 {})",
                literal(x),
                1 << class
            )
        };
        let expected = Vec::from_iter((0..10).map(|class| u64::from(class == own)));
        assert_eq!(
            evaluate(expand, "i1", &Vec::from_iter((0..10).map(call))),
            expected,
            "{x}"
        );
    }
}

#[test]
fn minimum_orders_the_zeros_and_only_minnum_skips_a_nan() {
    let of = |name, x, y| {
        let call = format!(
            "call double @llvm.{name}.f64(double {}, double {})",
            literal(x),
            literal(y)
        );
        f64::from_bits(evaluate(expand, "double", &[call])[0])
    };
    for (x, y) in [(0.0, -0.0), (-0.0, 0.0)] {
        assert!(of("minimum", x, y).is_sign_negative());
        assert!(of("maximum", x, y).is_sign_positive());
    }
    for (x, y) in [(1.5, f64::NAN), (f64::NAN, 1.5)] {
        assert!(of("minimum", x, y).is_nan());
        assert_eq!(of("minnum", x, y), 1.5);
    }
}
