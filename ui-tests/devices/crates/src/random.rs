//! Generators and distributions.

use rand::seq::SliceRandom;
use rand::{Rng, RngExt, SeedableRng};

probes! {
    fn small_rng(input) -> [u32; 8] {
        let mut rng = rand::rngs::SmallRng::seed_from_u64(input.words[0]);
        let mut out = [1, 2, 3, 4, 5, 6, 7, 8];
        out.shuffle(&mut rng);
        out[0] = rng.random_range(10..1000);
        out[1] = rng.random_range(-1.0f32..1.0).to_bits();
        out[2] = rng.random_ratio(1, 3).into();
        out
    }

    fn std_rng(input) -> u64 {
        let mut rng = rand::rngs::StdRng::from_seed(input.bytes(0));
        (0..=input.words[4] % 100).fold(0, |_, _| rng.next_u64())
    }

    fn chacha8(input) -> u32 {
        let mut rng = rand_chacha::ChaCha8Rng::from_seed(input.bytes(0));
        (0..=input.words[4] % 100).fold(0, |_, _| rng.next_u32())
    }

    fn pcg(input) -> [u64; 2] {
        let mut wide = rand_pcg::Pcg64::from_seed(input.bytes(0));
        wide.advance(input.words[4].into());
        [wide.next_u64(), rand_pcg::Pcg32::seed_from_u64(input.words[5]).next_u64()]
    }

    fn wyrand(input) -> [u32; 3] {
        let mut rng = fastrand::Rng::with_seed(input.words[0]);
        [rng.u32(..1000), rng.f32().to_bits(), rng.alphanumeric().into()]
    }

    #[cfg(feature = "heavy")]
    fn distributions(input) -> [f32; 3] where within(1e-5) {
        use rand_distr::{Exp, Gamma, Normal};
        let mut rng = rand::rngs::SmallRng::seed_from_u64(input.words[0]);
        [
            rng.sample(Normal::new(1.0, 2.0).unwrap()),
            rng.sample(Exp::new(0.5).unwrap()),
            rng.sample(Gamma::new(2.0, 5.0).unwrap()),
        ]
    }
}
