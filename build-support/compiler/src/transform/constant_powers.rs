//! Turns `powi` with a constant exponent into multiplications.
//!
//! They are in the order of the routine that the host calls, so the result has the host's bits.
//!
//! ```text
//! call @llvm.powi(%x, 3)    =>    %x * (%x * %x)
//! ```

use aptus_llvm::{Builder, Function, Module, Opcode};

pub(crate) fn expand_constant_powers(module: &Module) {
    let is_powi = |it: &Function| it.intrinsic_name().as_deref() == Some("llvm.powi");
    for call in Vec::from_iter(
        module
            .functions()
            .into_iter()
            .filter(is_powi)
            .flat_map(|it| it.calls()),
    ) {
        let Some(exponent) = call.operand(1).as_i64() else {
            continue;
        };
        let (b, one) = (Builder::before(module, call), call.ty().real(1.0));
        let apply = |opcode, left, right| {
            let result = b.binary(opcode, left, right);
            result.add_fast_math(call.fast_math());
            result
        };
        let (mut square, mut power, mut rest) = (call.operand(0), None, exponent.unsigned_abs());
        while rest != 0 {
            if rest & 1 != 0 {
                power = Some(power.map_or(square, |power| apply(Opcode::FMul, power, square)));
            }
            rest >>= 1;
            if rest != 0 {
                square = apply(Opcode::FMul, square, square);
            }
        }
        let power = power.unwrap_or(one);
        call.replace(if exponent < 0 {
            apply(Opcode::FDiv, one, power)
        } else {
            power
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn squares_are_multiplied_from_the_lowest_and_a_negative_power_divides_last() {
        let ir = "define float @aptus.kernel(float %x, i32 %n) {
              %y = call float @llvm.powi.f32.i32(float %x, i32 -7)
              %z = call float @llvm.powi.f32.i32(float %y, i32 %n)
              ret float %z
            }";
        insta::assert_snapshot!(after(ir, |ir| expand_constant_powers(ir)), @r"
        define float @aptus.kernel(float %x, i32 %n) {
          %1 = fmul float %x, %x
          %2 = fmul float %x, %1
          %3 = fmul float %1, %1
          %4 = fmul float %2, %3
          %5 = fdiv float 1.000000e+00, %4
          %z = call float @llvm.powi.f32.i32(float %5, i32 %n)
          ret float %z
        }
        ");
    }
}
