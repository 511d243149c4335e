//! Makes the truncation of a store explicit. If ptxas 13.0 takes the register for a float of any
//! width, it stores the number converted to an integer, in place of the low bits.
//!
//! LLVM folds a truncation into its store, so this pass works on its output, which has one instruction a
//! line. The casts cost no machine instruction.
//!
//! ```text
//! st.b8 [%rd1], %r4;   =>   { .reg .b8 %narrow0; cvt.u8.u32 %narrow0, %r4; st.b8 [%rd1], %narrow0; }
//! ```

use std::borrow::Cow;

pub(super) fn narrow_stores(ptx: &str) -> String {
    let narrow = |line| narrow_before_storing(line).map_or(Cow::Borrowed(line), Cow::Owned);
    ptx.split_inclusive('\n').map(narrow).collect()
}

/// The line with its casts, if it stores part of a register.
fn narrow_before_storing(line: &str) -> Option<String> {
    let (statement, _) = line.trim_start().split_once(';')?;
    let (operation, _) = statement
        .strip_prefix("st.")?
        .split_once(char::is_whitespace)?;
    let ty = operation.rsplit('.').next()?;
    let stored: u32 = ty.strip_prefix(['b', 'u', 's'])?.parse().ok()?;
    let (store, data) = statement.split_once("],")?;
    let (mut casts, mut operands) = (String::new(), String::new());
    for (index, operand) in data.split_inclusive([',', '{', '}']).enumerate() {
        let register = operand.trim_end_matches([',', '}']).trim();
        let width = match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "%rs" => 16,
            "%r" => 32,
            "%rd" => 64,
            _ => 0,
        };
        if width > stored {
            let narrow = format!("%narrow{index}");
            casts +=
                &format!(".reg .b{stored} {narrow}; cvt.u{stored}.u{width} {narrow}, {register}; ");
            operands += &operand.replace(register, &narrow);
        } else {
            operands += operand;
        }
    }
    (!casts.is_empty()).then(|| format!("\t{{ {casts}{store}],{operands}; }}\n"))
}

#[cfg(test)]
mod tests {
    use super::narrow_before_storing;

    #[test]
    fn each_register_that_is_too_wide_gets_a_cast() {
        for (line, casts, store) in [
            (
                "st.local.b8 [%rd7+76], %r4;",
                ".reg .b8 %narrow0; cvt.u8.u32 %narrow0, %r4;",
                "st.local.b8 [%rd7+76], %narrow0;",
            ),
            (
                "st.volatile.global.u32 [%rd1], %rd1; // a, b",
                ".reg .b32 %narrow0; cvt.u32.u64 %narrow0, %rd1;",
                "st.volatile.global.u32 [%rd1], %narrow0;",
            ),
            (
                "st.v2.b8 [%rd1], {0, %rs2};",
                ".reg .b8 %narrow2; cvt.u8.u16 %narrow2, %rs2;",
                "st.v2.b8 [%rd1], {0, %narrow2};",
            ),
        ] {
            let expected = format!("\t{{ {casts} {store} }}\n");
            assert_eq!(
                narrow_before_storing(&format!("\t{line}\n")),
                Some(expected)
            );
        }
    }

    #[test]
    fn other_lines_stay() {
        for line in [
            "st.global.b32 [%rd1], %r4;",
            "st.global.v2.b16 [%rd1], {%rs1, %rs2};",
            "st.global.f32 [%rd1], %f1;",
            "st.shared.b8 [%rd1], 7;",
            "ld.global.b8 %r1, [%rd1];",
        ] {
            assert_eq!(narrow_before_storing(line), None);
        }
    }
}
