//! Big integers, fixed point, decimals and complex numbers.

probes! {
    fn u256(input) -> [[u8; 32]; 2] {
        let [a, b] = [0, 32].map(|start| ethnum::U256::from_le_bytes(input.bytes(start)));
        let divisor: ethnum::U256 = (b >> (input.words[8] % 256) as u32) | 1;
        [a.wrapping_mul(b).to_le_bytes(), (a / divisor).to_le_bytes()]
    }

    fn complex(input) -> [f32; 4] where within(1e-5) {
        let [re, im] = input.floats(0);
        let z = num_complex::Complex32::new(re + 0.5, im);
        let (a, b) = (z.exp() / z.powu(3), z.sqrt().ln());
        [a.re, a.im, b.re, b.im]
    }

    fn approximations(input) -> [f32; 4] {
        let [x, y] = input.floats(0).map(micromath::F32);
        [x.sin().0, y.atan2(x + 1.0).0, (x + 1.0).ln().0, y.sqrt().0]
    }

    fn conditional_moves(input) -> [u64; 4] {
        use cmov::{Cmov, CmovEq};
        let [a, b, condition] = [0, 1, 2].map(|i| input.words[i] & 0x1_0001_0001);
        let (mut wide, mut narrow, mut flags) = (a, a as u16, [5; 2]);
        wide.cmovnz(&b, condition as u8);
        narrow.cmovz(&(b as u16), condition as u8);
        a.cmoveq(&b, 9, &mut flags[0]);
        (a as u32).cmovne(&(b as u32), 9, &mut flags[1]);
        [wide, narrow.into(), flags[0].into(), flags[1].into()]
    }

    #[cfg(feature = "heavy")]
    fn modular_power(input) -> [u64; 4] {
        use crypto_bigint::modular::{FixedMontyForm, FixedMontyParams};
        use crypto_bigint::{Odd, U64, U256};
        let [base, modulus] = [0, 32].map(|start| U256::from_le_slice(&input.bytes::<32>(start)));
        let params = FixedMontyParams::new(Odd::new(modulus | U256::ONE).unwrap());
        let power = FixedMontyForm::new(&base, &params).pow(&U64::from(input.words[8]));
        power.retrieve().to_words()
    }

    #[cfg(feature = "heavy")]
    fn fixed_point(input) -> [i64; 4] {
        use fixed::types::{I16F16, I32F32};
        let [a, b] = [0, 1].map(|i| I32F32::from_bits(input.words[i] as i64 >> 20));
        let [x] = input.floats(2);
        [
            (a * b).to_bits(),
            a.saturating_div(b.abs() + I32F32::DELTA).to_bits(),
            a.abs().sqrt().to_bits(),
            I16F16::from_num(x).lerp(I16F16::NEG_ONE, I16F16::PI).to_bits().into(),
        ]
    }

    #[cfg(feature = "heavy")]
    fn decimal(input) -> [u8; 16] {
        use rust_decimal::Decimal;
        let [price, rate] = [0, 1].map(|i| Decimal::new(input.words[i] as i64 >> 24, 4));
        (price * rate / Decimal::new(365, 0) + price).round_dp(2).serialize()
    }
}
