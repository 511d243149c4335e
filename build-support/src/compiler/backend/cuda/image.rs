//! Joins the PTX of kernels into one image, and assembles it.

use crate::compiler::backend::{BackendError, Piece};
use crate::process::Tool;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The oldest PTX that takes 32 KiB of parameters, and LLVM's name for it. Drivers from 530 read it.
const PTX_VERSION: &str = "8.1";
pub(super) const PTX_FEATURE: &str = "+ptx81";

/// What follows the directives that open LLVM's output.
pub(super) fn body(ptx: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(ptx);
    let (_, body) = (text.split_once(".address_size 64\n")).expect("PTX states its address size");
    let lines = body.split_inclusive('\n');
    let lines =
        lines.map(|line| narrow_before_storing(line).map_or(Cow::Borrowed(line), Cow::Owned));
    lines.collect::<String>().into_bytes()
}

/// Makes the truncation of a store explicit. If ptxas 13.0 takes the register for a float, it
/// stores the number converted to an integer, in place of the low bits.
fn narrow_before_storing(line: &str) -> Option<String> {
    let (operation, _) = line
        .trim_start()
        .strip_prefix("st.")?
        .split_once(char::is_whitespace)?;
    let stored: u32 = operation
        .rsplit('.')
        .next()?
        .strip_prefix(['b', 'u', 's'])?
        .parse()
        .ok()?;
    let (store, data) = line.split_once("],")?;
    let narrow = stored.max(16);
    let (mut casts, mut operands) = (String::new(), String::new());
    for (index, operand) in data.split_inclusive([',', '{', '}', ';']).enumerate() {
        let register = operand.trim().trim_end_matches([',', '}', ';']);
        let width = match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "%r" => 32,
            "%rd" => 64,
            _ => 0,
        };
        if width > stored {
            casts += &format!(
                ".reg .b{narrow} %narrow{index}; cvt.u{narrow}.u{width} %narrow{index}, {register}; "
            );
            operands += &operand.replace(register, &format!("%narrow{index}"));
        } else {
            operands += operand;
        }
    }
    (!casts.is_empty()).then(|| {
        format!(
            "\t{{ {casts}{}],{} }}\n",
            store.trim_start(),
            operands.trim_end()
        )
    })
}

pub(super) fn join(capability: u16, pieces: &[&Piece]) -> Vec<u8> {
    let header = format!(".version {PTX_VERSION}\n.target sm_{capability}\n.address_size 64\n");
    let bodies = pieces.iter().flat_map(|piece| piece.bytes.iter().copied());
    header.bytes().chain(bodies).collect()
}

/// NVIDIA's assembler, set up for one compute capability.
pub(super) struct Ptxas {
    program: PathBuf,
    capability: u16,
    scratch: PathBuf,
}

impl Ptxas {
    pub(super) fn new(
        program: Option<&Path>,
        capability: u16,
        scratch: &Path,
    ) -> Result<Self, BackendError> {
        let program = program.ok_or_else(|| {
            BackendError::Tool(format!(
                "target `sm_{capability}` needs `ptxas` from the CUDA toolkit, which was not found; \
                 put it on PATH, or build for `compute_{capability}`, which needs no vendor tool"
            ))
        })?;
        Ok(Self {
            program: program.to_owned(),
            capability,
            scratch: scratch.to_owned(),
        })
    }

    /// Makes a cubin. `name` keeps its files apart from those of other images.
    pub(super) fn assemble(&self, ptx: &[u8], name: &str) -> Result<Vec<u8>, BackendError> {
        let file = |extension| {
            self.scratch
                .join(format!("{name}.sm_{}.{extension}", self.capability))
        };
        let (input, output) = (file("ptx"), file("cubin"));
        let failed =
            |path: &Path, error| BackendError::Tool(format!("{}: {error}", path.display()));
        std::fs::write(&input, ptx).map_err(|error| failed(&input, error))?;
        Tool::new(&self.program)
            .arg(format!("--gpu-name=sm_{}", self.capability))
            .arg("--output-file")
            .arg(&output)
            .arg(&input)
            .output()
            .map_err(|error| BackendError::Tool(error.to_string()))?;
        let cubin = std::fs::read(&output).map_err(|error| failed(&output, error))?;
        for path in [input, output] {
            std::fs::remove_file(&path).map_err(|error| failed(&path, error))?;
        }
        Ok(cubin)
    }
}

#[cfg(test)]
mod tests {
    use super::narrow_before_storing;

    #[test]
    fn only_a_store_of_part_of_a_register_gets_a_cast() {
        assert_eq!(
            narrow_before_storing("\tst.local.b8 \t[%rd7+76], %r4;\n").as_deref(),
            Some(
                "\t{ .reg .b16 %narrow0; cvt.u16.u32 %narrow0, %r4; st.local.b8 \t[%rd7+76], %narrow0; }\n"
            )
        );
        assert_eq!(
            narrow_before_storing("\tst.global.b32 \t[%rd1], %r4;\n"),
            None
        );
        assert_eq!(
            narrow_before_storing("\tst.global.v2.b8 \t[%rd1], {%rs1, %rs2};\n"),
            None
        );
    }
}
