//! What the test modules share.

/// For each body, a kernel and a test that it needs exactly the listed aspects.
macro_rules! needs {
    ($($(#[$attribute:meta])* $name:ident($($parameter:tt)*) $body:block => [$($aspect:ident),*];)*) => {$(
        pub mod $name {
            use super::*;

            #[kernel]
            $(#[$attribute])*
            pub fn subject(_: Item, $($parameter)*) $body

            #[test]
            fn needs() {
                assert_eq!(subject::requirements().aspects(), aptus::Aspects::of(&[$(Aspect::$aspect),*]));
            }
        }
    )*};
}

#[cfg(test)]
pub use reading::*;

#[cfg(test)]
#[allow(dead_code, reason = "several packages share this file")]
mod reading {
    use aptus::prelude::*;
    use aptus::{KernelId, Location};
    use aptus_build::inspect::{Bundle, Contents};
    use aptus_core::record::{KernelRecord, Outcome};
    use std::sync::LazyLock;

    /// What the build put into this program.
    pub static BUNDLE: LazyLock<Bundle> = LazyLock::new(|| {
        let mut contents = Contents::default();
        contents.add(std::env::current_exe().unwrap()).unwrap();
        contents.bundles().next().unwrap().clone()
    });

    pub fn record(kernel: KernelId) -> &'static KernelRecord {
        (BUNDLE
            .kernels
            .iter()
            .find(|record| record.path == kernel.path()))
        .unwrap()
    }

    /// What `target` got of a kernel without conditions.
    pub fn outcome(kernel: KernelId, target: &str) -> &'static Outcome {
        let builds = &record(kernel).variants[0].builds;
        &builds
            .iter()
            .find(|build| build.target == target)
            .unwrap()
            .outcome
    }

    pub fn image(kernel: KernelId, target: &str) -> &'static str {
        match outcome(kernel, target) {
            Outcome::Compiled(codes) => &codes[0].image,
            Outcome::Invalid(missing) => panic!("`{kernel}` lacks {missing:?}"),
        }
    }

    /// The PTX of one kernel's entry.
    pub fn ptx(kernel: KernelId, target: &str) -> String {
        let Outcome::Compiled(codes) = outcome(kernel, target) else {
            panic!("`{kernel}` has no code");
        };
        let image = BUNDLE
            .images
            .iter()
            .find(|image| image.name == codes[0].image)
            .unwrap();
        let text = String::from_utf8_lossy(&image.files[0]);
        let (_, entry) = text
            .split_once(&format!(".entry {}(", codes[0].entry))
            .unwrap();
        entry.split(".entry ").next().unwrap().to_owned()
    }

    /// The text of the source line at `location`, which is in `source`.
    pub fn line_at<'a>(source: &'a str, location: &Location) -> &'a str {
        source
            .lines()
            .nth(location.line as usize - 1)
            .unwrap()
            .trim()
    }

    /// The elements that `launch` leaves in a zeroed buffer of `len`.
    pub fn output<T: Pod>(
        device: &Device,
        len: usize,
        launch: impl FnOnce(&Queue, &mut Buffer<T>) -> aptus::Result<()>,
    ) -> aptus::Result<Vec<T>> {
        let queue = Queue::new(device)?;
        let mut out = queue.zeroed(len)?;
        launch(&queue, &mut out)?;
        out.to_vec()
    }

    /// The result of one work-item on `device`.
    pub fn result<T: Pod>(
        device: &Device,
        launch: impl FnOnce(&Queue, &mut Buffer<T>) -> aptus::Result<()>,
    ) -> T {
        output(device, 1, launch).unwrap()[0]
    }
}
