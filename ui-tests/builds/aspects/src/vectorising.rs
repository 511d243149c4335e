//! Which kernels the CPU back end vectorises, and the reasons that it gives for the rest.

use aptus::prelude::*;

#[kernel]
pub fn diverges(_: Item, x: &mut u32) {
    while *x % 8 > 1 {
        *x = (*x ^ *x >> 7).wrapping_mul(0x9e37_79b1);
    }
}

#[kernel]
pub fn retries(item: Item, x: &[f32], most: &[AtomicF32]) {
    most[0].fetch_max(x[item.index()], Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::outcome;
    use aptus_core::record::{CpuCode, Launch, Outcome};

    /// The code with the most lanes.
    fn widest(kernel: aptus::KernelId) -> &'static CpuCode {
        let Outcome::Compiled(codes) = outcome(kernel, "cpu") else {
            panic!("the CPU runs every kernel here");
        };
        let codes = codes.iter().filter_map(|code| match &code.launch {
            Launch::Cpu(code) => Some(code),
            _ => None,
        });
        codes.max_by_key(|code| code.lanes).unwrap()
    }

    #[test]
    fn divergent_loops_and_barriers_are_vectorised() {
        for kernel in [diverges::id(), crate::sizes::indexes_by_local_id::id()] {
            let code = widest(kernel);
            assert_eq!(code.not_vectorised, None, "{}", kernel.path());
            assert!(code.lanes >= 4, "{}", kernel.path());
        }
    }

    #[test]
    fn a_kernel_that_is_not_says_why() {
        let code = widest(retries::id());
        assert_eq!(code.lanes, 1);
        let reason = code.not_vectorised.as_deref().unwrap();
        assert!(reason.contains("compare-and-swap loop"), "{reason}");
    }
}
