//! A kernel that is over a limit of CUDA is invalid there, and still runs elsewhere.

use aptus::prelude::*;

#[kernel]
pub fn takes_8_kib(item: Item, table: [u64; 1024], out: &mut u64) {
    *out = table[item.index()];
}

#[kernel]
pub fn takes_32_kib(item: Item, table: [u64; 4096], out: &mut u64) {
    *out = table[item.index()];
}

#[kernel(instances(<65_536>, <150_000>))]
pub fn keeps_words<const LEN: usize>(item: Item, place: usize, out: &mut u32) {
    let mut words = [0; LEN];
    words[item.index()] = 7;
    *out = words[place];
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::{outcome, result};
    use aptus::{KernelId, Missing};
    use aptus_core::record::Outcome;

    fn lack(kernel: KernelId, target: &str) -> Option<&'static Missing> {
        match outcome(kernel, target) {
            Outcome::Invalid(missing) => {
                assert_eq!(&missing[0].at, kernel.location());
                Some(&missing[0].value)
            }
            Outcome::Compiled(_) => None,
        }
    }

    #[test]
    fn each_target_has_its_own_room_for_arguments() {
        assert!(matches!(
            lack(takes_8_kib::id(), "compute_60"),
            Some(Missing::ArgumentSize {
                bytes: 8192..,
                max: 4096
            })
        ));
        assert_eq!(lack(takes_8_kib::id(), "compute_75"), None);
        assert!(matches!(
            lack(takes_32_kib::id(), "compute_75"),
            Some(Missing::ArgumentSize {
                bytes: 32768..,
                max: 32764
            })
        ));
        let first = result(&Device::cpu(), |queue, out| {
            takes_32_kib::launch(queue, 1, [5; 4096], out)
        });
        assert_eq!(first, 5);
    }

    #[test]
    fn private_memory_has_a_limit() {
        assert_eq!(lack(keeps_words::id::<65_536>(), "compute_75"), None);
        assert_eq!(
            lack(keeps_words::id::<150_000>(), "compute_75")
                .map(ToString::to_string)
                .as_deref(),
            Some("600000 bytes of private memory, where the limit is 523712")
        );
        let word = result(&Device::cpu(), |queue, out| {
            keeps_words::launch::<150_000>(queue, 1, 0, out)
        });
        assert_eq!(word, 7);
    }
}
