//! What each image declares, and what a device without an aspect does.

use aptus::prelude::*;

#[kernel]
pub fn doubles(_: Item, x: &mut f64) {
    *x *= 3.0;
}

/// Picks, converts and compares `f64` values, none of which is a use of fp64 in this crate.
#[kernel]
pub fn no_doubles(item: Item, x: &[f64], out: &mut f64) {
    let value = x[item.index()];
    *out = if value < 0.0 {
        value
    } else {
        f64::from(value as f32 * 2.0)
    };
}

#[kernel]
pub fn halves(_: Item, x: &mut f16) {
    *x = *x * *x;
}

#[kernel]
pub fn either(_: Item, x: &mut f32) {
    *x = if_device_has!(fp16 { f16::from_f32(*x).to_f32() } else { -*x });
}

#[kernel]
pub fn counts(_: Item, x: &[AtomicU64]) {
    x[0].fetch_add(1, Relaxed);
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::support::{on_each_device, opencl_devices, skip};
    use aptus_build::inspect::{Bundle, Contents, Image};
    use std::process::Command;

    /// The bundle of this program, unless it has no SPIR-V.
    pub(crate) fn bundle() -> Option<Bundle> {
        let mut contents = Contents::default();
        contents.add(std::env::current_exe().unwrap()).unwrap();
        let bundle = contents
            .bundles()
            .find(|bundle| spirv(bundle).count() > 0)
            .cloned();
        if bundle.is_none() {
            skip("`spirv` is not a target");
        }
        bundle
    }

    fn spirv(bundle: &Bundle) -> impl Iterator<Item = &Image> {
        bundle.images.iter().filter(|image| image.target == "spirv")
    }

    /// They come first, after five words of header.
    fn capabilities(image: &Image) -> Vec<u32> {
        const CAPABILITY: u32 = 2 << 16 | 17;
        let words: Vec<_> = image.files[0]
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect();
        (words[5..]
            .chunks(2)
            .map_while(|pair| (pair[0] == CAPABILITY).then_some(pair[1])))
        .collect()
    }

    #[test]
    fn an_image_declares_only_what_its_kernel_needs() {
        const FLOAT16: u32 = 9;
        const OPTIONAL: [(u32, Aspect); 2] = [(10, Aspect::Fp64), (12, Aspect::Atomic64)];
        let Some(bundle) = bundle() else { return };
        for kernel in &bundle.kernels {
            for image in
                spirv(&bundle).filter(|image| kernel.codes().any(|code| code.image == image.name))
            {
                let (declared, path) = (capabilities(image), &kernel.path);
                assert!(
                    !declared.is_empty() && !declared.contains(&FLOAT16),
                    "{path}"
                );
                for (capability, aspect) in OPTIONAL {
                    let needed = kernel.requirements.aspects().contains(aspect);
                    assert_eq!(declared.contains(&capability), needed, "{aspect} in {path}");
                }
            }
        }
    }

    #[test]
    fn every_image_is_valid() {
        let Some(bundle) = bundle() else { return };
        let file = tempfile::NamedTempFile::new().unwrap();
        for image in spirv(&bundle) {
            std::fs::write(&file, &image.files[0]).unwrap();
            let Ok(output) = Command::new("spirv-val").arg(file.path()).output() else {
                return skip("spirv-val is not installed");
            };
            assert!(
                output.status.success(),
                "{}: {}",
                image.name,
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }

    #[test]
    fn doubles_pass_through_a_device_without_them() {
        on_each_device(|queue| {
            let queue = Queue::new(&queue.device().without(Aspect::Fp64))?;
            let mut out = queue.zeroed(4)?;
            no_doubles::launch(
                &queue,
                4,
                &queue.buffer(&[-0.1, 1.5, 1e300, -0.0])?,
                &mut out,
            )?;
            assert_eq!(out.to_vec()?, [-0.1, 3.0, f64::INFINITY, 0.0]);
            assert_eq!(
                doubles::launch(&queue, 4, &mut out).unwrap_err().kind(),
                ErrorKind::KernelNotSupported
            );
            Ok(())
        });
    }

    /// PoCL has no fp16, and Intel's driver has.
    #[test]
    fn the_driver_decides_whether_there_is_fp16() {
        for device in opencl_devices() {
            let queue = Queue::new(&device).unwrap();
            let (mut half, mut single) =
                (queue.zeroed(1).unwrap(), queue.buffer(&[2049.0]).unwrap());
            either::launch(&queue, 1, &mut single).unwrap();
            let (launched, result) = (
                halves::launch(&queue, 1, &mut half),
                single.to_vec().unwrap(),
            );
            if device.has(Aspect::Fp16) {
                assert_eq!((launched, result), (Ok(()), vec![2048.0]));
                continue;
            }
            let refusal = launched.unwrap_err().to_string();
            assert!(
                refusal.contains("lacks aspect fp16 (needed at ") && refusal.contains("images.rs"),
                "{refusal}"
            );
            assert!(!halves::id().is_loaded(&device));
            assert_eq!(result, [-2049.0]);
        }
    }
}
