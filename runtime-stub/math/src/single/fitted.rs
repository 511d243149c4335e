//! Constants and minimax polynomials, written by `fit.py`. Errors are relative, in units
//! of 2^-24.
#![allow(
    clippy::approx_constant,
    reason = "leading parts are the usual constants"
)]

use super::{Bits, Float, generic::float::mla};

pub const LN_2: [Float; 2] = [6.931472e-01, -1.9046542e-09];
pub const LN_10: [Float; 2] = [2.3025851e+00, -3.1975436e-08];
pub const LOG2_E: [Float; 2] = [1.442695e+00, 1.925963e-08];
pub const LOG10_E: [Float; 2] = [4.342945e-01, -1.010305e-08];
pub const LOG2_10: [Float; 2] = [3.321928e+00, 7.059537e-08];
pub const HALF_PI: [Float; 2] = [1.5707964e+00, -4.371139e-08];
pub const TWO_THIRDS: [Float; 2] = [6.666667e-01, -1.9868216e-08];
pub const ERF_SLOPE: [Float; 2] = [1.1283792e+00, -5.8635383e-08];
pub const ERFC_0: [Float; 2] = [1.2769784e+00, 8.025002e-09];
pub const ERFC_1: Float = -9.2763826e-02;
pub const INVERSE_CBRT_2: Float = 7.937005e-01;
pub const INVERSE_CBRT_4: Float = 6.2996054e-01;

// The product of a leading part and any exponent is exact.
pub const SHORT_LN_2: [Float; 2] = [6.9314575e-01, 1.4286068e-06];
pub const SHORT_LOG10_2: [Float; 2] = [3.0103302e-01, -3.0243555e-06];

/// π/2 in positive parts, so that subtracting no multiple of them leaves -0.0 as it is.
pub const QUARTER_TURN: [Float; 3] = [1.5707963e+00, 7.5497894e-08, 5.3903025e-15];

/// The bits of 2/π, after one word for its integer part.
#[rustfmt::skip]
pub const TWO_OVER_PI: [Bits; 8] = [
    0x0, 0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1,
    0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab,
];

/// e^x = 1 + x + x² P(x), within 0.053.
pub fn exp(x: Float) -> Float {
    horner!(
        x,
        4.9999994e-01,
        1.666652e-01,
        4.166824e-02,
        8.368824e-03,
        1.3823214e-03
    )
}

/// e^x - 1 = x + x²/2 + x³ P(x), within 0.0077.
pub fn expm1(x: Float) -> Float {
    horner!(
        x,
        1.6666666e-01,
        4.166648e-02,
        8.333569e-03,
        1.3933363e-03,
        1.9740855e-04
    )
}

/// ln(1 + x) = x - x²/2 + x³ P(x), within 0.098.
pub fn log(x: Float) -> Float {
    horner!(
        x,
        3.333333e-01,
        -2.500082e-01,
        2.0001245e-01,
        -1.6623414e-01,
        1.4201503e-01,
        -1.3159475e-01,
        1.2762715e-01,
        -7.637435e-02
    )
}

/// 2 atanh s = 2s + 2s³/3 + s⁵ P(s²), within 0.00014.
pub fn atanh(x: Float) -> Float {
    horner!(x, 4.0000153e-01, 2.85471e-01, 2.3419277e-01)
}

/// sin r = r + r³ P(r²), within 0.071.
pub fn sin(x: Float) -> Float {
    horner!(x, -1.6666654e-01, 8.3321165e-03, -1.9509999e-04)
}

/// cos r = 1 - r²/2 + r⁴ P(r²), within 0.0021.
pub fn cos(x: Float) -> Float {
    horner!(x, 4.1666646e-02, -1.3887306e-03, 2.4431652e-05)
}

/// atan t = t + t³ P(t²), within 0.012.
pub fn atan(x: Float) -> Float {
    horner!(
        x,
        -3.3333316e-01,
        1.999853e-01,
        -1.4244425e-01,
        1.0599417e-01,
        -6.0906272e-02
    )
}

/// asin s = s + s³ P(s²), within 0.081.
pub fn asin(x: Float) -> Float {
    horner!(
        x,
        1.6666752e-01,
        7.49531e-02,
        4.5469023e-02,
        2.4185468e-02,
        4.2157095e-02
    )
}

/// erf s = 2s/√π + s³ P(s²), within 0.026.
pub fn erf(x: Float) -> Float {
    horner!(
        x,
        -3.7612617e-01,
        1.1282946e-01,
        -2.6763814e-02,
        4.729829e-03
    )
}

/// (1 + 2a) exp(a²) erfc a = ERFC_0 + ERFC_1 t + t² P(t), t = (a - 2)/(a + 2), within 0.013.
pub fn erfc(x: Float) -> Float {
    horner!(
        x,
        -1.6603038e-01,
        1.64051e-01,
        -5.4220732e-02,
        -8.028121e-03,
        8.729598e-03,
        1.2293578e-03,
        -1.4806426e-03,
        -3.2735177e-04,
        2.3143244e-04
    )
}

/// 1/∛(1.5 + x) = P(x), within 97.0.
pub fn inverse_cbrt(x: Float) -> Float {
    horner!(
        x,
        8.735854e-01,
        -1.9414166e-01,
        8.593147e-02,
        -4.437211e-02,
        2.8429413e-02,
        -1.7017577e-02
    )
}

/// e^x = 1 + x P(x), within 1.6.
pub fn fast_exp(x: Float) -> Float {
    horner!(
        x,
        9.999997e-01,
        4.9999145e-01,
        1.6667648e-01,
        4.189853e-02,
        8.289837e-03
    )
}

/// 2^x = 1 + x P(x), within 1.6.
pub fn fast_exp2(x: Float) -> Float {
    horner!(
        x,
        6.93147e-01,
        2.4022242e-01,
        5.550701e-02,
        9.671503e-03,
        1.3273925e-03
    )
}

/// 2^x = 1 + x P(x), within 0.066.
pub fn tight_exp2(x: Float) -> Float {
    horner!(
        x,
        6.931472e-01,
        2.4022643e-01,
        5.550359e-02,
        9.619002e-03,
        1.3391309e-03,
        1.5196732e-04
    )
}

/// e^x - 1 = x + x² P(x), within 0.23.
pub fn fast_expm1(x: Float) -> Float {
    horner!(
        x,
        4.9999997e-01,
        1.6666543e-01,
        4.1667506e-02,
        8.366551e-03,
        1.3864265e-03
    )
}

/// ln(1 + x) = x + x² P(x), within 0.51.
pub fn fast_log(x: Float) -> Float {
    horner!(
        x,
        -4.999999e-01,
        3.333395e-01,
        -2.500179e-01,
        1.9962066e-01,
        -1.6569823e-01,
        1.4917375e-01,
        -1.4311552e-01,
        8.741095e-02
    )
}

/// sin r = r + r³ P(r²), within 0.41.
pub fn fast_sin(x: Float) -> Float {
    horner!(
        x,
        -1.666667e-01,
        8.3332285e-03,
        -1.9816772e-04,
        2.6150358e-06
    )
}

/// tan r = r + r³ P(r²), within 0.32.
pub fn fast_tan(x: Float) -> Float {
    horner!(
        x,
        3.3333147e-01,
        1.3339071e-01,
        5.338839e-02,
        2.4513178e-02,
        2.984686e-03,
        9.466583e-03
    )
}

/// atan t = t + t³ P(t²), within 0.28.
pub fn fast_atan(x: Float) -> Float {
    horner!(
        x,
        -3.3333153e-01,
        1.9993769e-01,
        -1.4211023e-01,
        1.066588e-01,
        -7.5519525e-02,
        4.3208793e-02,
        -1.636605e-02,
        2.9202239e-03
    )
}

/// erf s = s + s P(s²), within 0.025.
pub fn tight_erf(x: Float) -> Float {
    horner!(
        x,
        1.2837917e-01,
        -3.7612626e-01,
        1.1283583e-01,
        -2.6853692e-02,
        5.188074e-03,
        -8.007878e-04,
        7.846108e-05
    )
}

/// erfc a = exp(-a - a P(a - 1)), within 0.042.
pub fn tight_erf_tail(x: Float) -> Float {
    horner!(
        x,
        8.496055e-01,
        7.8936285e-01,
        5.3736504e-02,
        -1.21581545e-02,
        2.1346142e-03,
        -2.1089813e-04
    )
}

/// erf s = s + s P(s²), within 0.68.
pub fn fast_erf(x: Float) -> Float {
    horner!(
        x,
        1.2837912e-01,
        -3.7612325e-01,
        1.1280175e-01,
        -2.6711227e-02,
        4.917484e-03,
        -5.6312163e-04
    )
}

/// erfc a = 2^(a P(a)), within 1.1.
pub fn fast_erf_tail(x: Float) -> Float {
    horner!(
        x,
        -1.6257476e+00,
        -9.2535776e-01,
        -1.4065498e-01,
        2.5550155e-02,
        -2.2060375e-03
    )
}

/// (1 + 2a) exp(a²) erfc a = 1 + v P(v - ½), v = a/(a + 2), within 0.3.
pub fn fast_erfc(x: Float) -> Float {
    horner!(
        x,
        5.539568e-01,
        -1.4789692e+00,
        1.6296852e+00,
        -6.345191e-01,
        -4.65458e-01,
        4.1607442e-01,
        2.7281606e-01,
        -2.201019e-01,
        -1.9846986e-01,
        2.6228867e-02
    )
}

/// 2^x = 1 + x P(x), within 1.7e+3.
pub fn low_exp2(x: Float) -> Float {
    horner!(x, 6.932831e-01, 2.422118e-01, 5.5008512e-02)
}

/// log2(1 + x) = x P(x), within 5.9e+3.
pub fn low_log2(x: Float) -> Float {
    horner!(
        x,
        1.4422705e+00,
        -7.242986e-01,
        5.112695e-01,
        -3.2775134e-01
    )
}

/// log2(1 + x) = x P(x), within 19.0.
pub fn low_pow_log2(x: Float) -> Float {
    horner!(
        x,
        1.4426965e+00,
        -7.2136354e-01,
        4.8062646e-01,
        -3.5937282e-01,
        2.9570493e-01,
        -2.693109e-01,
        1.7159358e-01
    )
}

/// sin r = r + r³ P(r²), within 7.9e+3.
pub fn low_sin(x: Float) -> Float {
    horner!(x, -1.6553879e-01, 7.4030636e-03)
}

/// tan r = r + r³ P(r²), within 8.8e+2.
pub fn low_tan(x: Float) -> Float {
    horner!(x, 3.350093e-01, 1.177507e-01, 9.259547e-02)
}

/// 2 atanh(s)/ln 2 = 2s/ln 2 + s³ P(s²), within 0.00021.
pub fn fast_atanh(x: Float) -> Float {
    horner!(x, 9.617967e-01, 5.7707906e-01, 4.119066e-01, 3.3692282e-01)
}

/// log2(1 + x) = x P(x), within 6.7.
pub fn log2_near_one(x: Float) -> Float {
    horner!(
        x,
        1.4426945e+00,
        -7.213465e-01,
        4.8200923e-01,
        -3.6180684e-01
    )
}

/// tanh s = s + s³ P(s²), within 0.076.
pub fn small_tanh(x: Float) -> Float {
    horner!(
        x,
        -3.333328e-01,
        1.3331416e-01,
        -5.373794e-02,
        2.0634118e-02,
        -5.700092e-03
    )
}

/// tanh s = s P(s²) / (1 + 4s²/9 + s⁴/63), within 4.2e+3.
pub fn low_tanh(x: Float) -> Float {
    horner!(x, 9.997496e-01, 1.11444e-01, 1.0106593e-03)
}
