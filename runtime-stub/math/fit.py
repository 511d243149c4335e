#!/usr/bin/env python3
"""Writes src/{single,double}/fitted.rs. Needs mpmath and rustfmt.

Each polynomial has the fewest terms that meet its error budget. Lawson's iteration finds the
weighted minimax fit; coefficients are then rounded lowest first, refitting the rest each time.
"""

import subprocess
from pathlib import Path

import mpmath as mp
from mpmath import asin, atan, atanh, cos, erf, erfc, exp, expm1, log, log1p, pi, sin, sqrt, tan, tanh

mp.mp.prec = 400
NODES, LAWSON_STEPS, PIN_WEIGHT = 240, 25, mp.mpf(10) ** 30
LN2, LN10 = log(2), log(10)


def rounded(value, precision, mode="n"):
    return mp.fadd(value, 0, prec=precision, rounding=mode)


def solve(moments, targets, fixed):
    """Least squares for the coefficients that follow the `fixed` ones."""
    free = range(len(fixed), len(targets))
    gram = mp.matrix([[moments[i + j] for j in free] for i in free])
    rest = [targets[i] - mp.fdot(fixed, moments[i : i + len(fixed)]) for i in free]
    return fixed + list(mp.lu_solve(gram, rest))


def fit(terms, xs, ys, weights, pins, precision, budget):
    """Returns the coefficients and their worst weighted error, or None if over budget.

    The polynomial passes through each point of `pins`.
    """
    all_xs, all_ys = xs + [x for x, _ in pins], list(ys) + [y for _, y in pins]
    powers = [[x**i for x in all_xs] for i in range(2 * terms)]
    emphasis = [mp.mpf(1)] * len(xs)

    def errors(c):
        return [abs(w * (mp.polyval(c[::-1], x) - y)) for x, y, w in zip(xs, ys, weights)]

    for _ in range(LAWSON_STEPS):
        squares = [e * w * w for e, w in zip(emphasis, weights)] + [PIN_WEIGHT] * len(pins)
        moments = [mp.fdot(squares, p) for p in powers]
        weighted = [s * y for s, y in zip(squares, all_ys)]
        targets = [mp.fdot(weighted, p) for p in powers[:terms]]
        error = errors(solve(moments, targets, []))
        mean = mp.fdot(emphasis, error) / mp.fsum(emphasis)
        if mean > budget:
            return None
        emphasis = [e * r / mean for e, r in zip(emphasis, error)]
    fixed = []
    for i in range(terms):
        fixed.append(rounded(solve(moments, targets, fixed)[i], precision))
    worst = max(errors(fixed))
    return (fixed, worst) if worst <= budget else None


def tail(function, head, factor, argument=lambda x: x):
    """Fits P in function(x) = head(x) + factor(x) P(v), x = argument(v), for relative error."""

    def sample(v):
        x = argument(v)
        return (function(x) - head(x)) / factor(x), abs(factor(x) / function(x))

    return sample


def odd(function):
    return tail(function, lambda x: x, lambda x: x**3, sqrt)


def crest(p, *offsets):
    """Pins a sine's crest just under 1."""
    rs = [pi / 2 + offset for offset in offsets]
    return [(r * r, (sin(r) - mp.ldexp(0.35, -p) - r) / r**3) for r in rs]


def raise_crest(coefficients, p):
    """Lifts a pinned sine as far as cos 0 = 1 needs, and no further."""
    r = rounded(pi / 2, p)
    z = rounded(r * r, p)
    *rest, last = coefficients
    while True:
        value = rounded(last, p)
        for coefficient in reversed(rest):
            value = rounded(value * z + coefficient, p)
        if rounded(rounded(z * r, p) * value + r, p) == 1:
            return rest + [rounded(last, p)]
        last += mp.ldexp(0.002, -p) / (r * z ** len(coefficients))


def scaled_erfc(t):
    x = 2 * (1 + t) / (1 - t)
    return (1 + 2 * x) * exp(x * x) * erfc(x)


def polynomials(p):
    """(name, meaning, sampler, interval, budget in units of 2^-p, pins...) for a p-bit significand."""
    single = p == 24
    low = 2**13 if single else 2**26
    around = lambda radius: (-radius, radius)
    squared = lambda radius: (0, radius**2)
    zero, one, same = (lambda x: 0), (lambda x: 1), (lambda x: x)
    exp_range, exp2_range = around(LN2 / 2 * 1.001), around(0.5001)
    log_range = (sqrt(0.5) - 1 - 1e-6, sqrt(2) - 1 + 1e-6)
    atanh_range = squared(3 - sqrt(8) + 1e-6)
    quarter, half = squared(pi / 4 * 1.004), squared(pi / 2 * 1.002)
    erfc_end = mp.mpf(10.1 if single else 27.3)
    erfc_range = (-0.6001, (erfc_end - 2) / (erfc_end + 2))
    exp2, log2p = (lambda x: 2**x), (lambda f: log1p(f) / LN2)
    atanh2 = lambda s: 2 * atanh(s)
    square, cube = (lambda x: x * x), (lambda x: x**3)
    erfc0, erfc1 = mp.taylor(scaled_erfc, 0, 1)
    erfc1 = rounded(erfc1, p)
    erf_exponent = lambda x: (-log(erfc(x)) / x - 1, x * erfc(x) / erf(x))
    return [
        ("exp", "e^x = 1 + x + x² P(x)", tail(exp, lambda x: 1 + x, square), exp_range, 0.1),
        ("expm1", "e^x - 1 = x + x²/2 + x³ P(x)", tail(expm1, lambda x: x + x * x / 2, cube), exp_range, 0.04),
        ("log", "ln(1 + x) = x - x²/2 + x³ P(x)", tail(log1p, lambda x: x - x * x / 2, cube), log_range, 0.11),
        ("atanh", "2 atanh s = 2s + 2s³/3 + s⁵ P(s²)",
         tail(atanh2, lambda s: 2 * s + 2 * s**3 / 3, lambda s: s**5, sqrt), atanh_range, 2e-3 if single else 1e-4),
        ("sin", "sin r = r + r³ P(r²)", odd(sin), quarter, 0.08),
        ("cos", "cos r = 1 - r²/2 + r⁴ P(r²)", tail(cos, lambda r: 1 - r * r / 2, lambda r: r**4, sqrt), quarter, 0.05),
        ("atan", "atan t = t + t³ P(t²)", odd(atan), squared(0.4143), 0.06),
        ("asin", "asin s = s + s³ P(s²)", odd(asin), squared(0.5), 0.09),
        ("erf", "erf s = 2s/√π + s³ P(s²)", tail(erf, lambda s: 2 * s / sqrt(pi), cube, sqrt), squared(0.5), 0.06),
        ("erfc", "(1 + 2a) exp(a²) erfc a = ERFC_0 + ERFC_1 t + t² P(t), t = (a - 2)/(a + 2)",
         tail(scaled_erfc, lambda t: erfc0 + erfc1 * t, square), erfc_range, 0.08),
        ("inverse_cbrt", "1/∛(1.5 + x) = P(x)",
         tail(lambda x: 1 / mp.cbrt(1.5 + x), zero, one), around(0.5), 2**8 if single else 2**23),
        ("fast_exp", "e^x = 1 + x P(x)", tail(exp, one, same), exp_range, 1.7),
        ("fast_exp2", "2^x = 1 + x P(x)", tail(exp2, one, same), exp2_range, 1.7),
        ("tight_exp2", "2^x = 1 + x P(x)", tail(exp2, one, same), exp2_range, 0.3),
        ("fast_expm1", "e^x - 1 = x + x² P(x)", tail(expm1, same, square), exp_range, 0.45),
        ("fast_log", "ln(1 + x) = x + x² P(x)", tail(log1p, same, square), log_range, 0.8),
        ("fast_sin", "sin r = r + r³ P(r²)", odd(sin), half, 0.45, *crest(p, 0)),
        ("fast_tan", "tan r = r + r³ P(r²)", odd(tan), quarter, 0.4),
        ("fast_atan", "atan t = t + t³ P(t²)", odd(atan), squared(1), 0.4),
        ("tight_erf", "erf s = s + s P(s²)", tail(erf, same, same, sqrt), squared(1), 0.5),
        ("tight_erf_tail", "erfc a = exp(-a - a P(a - 1))",
         lambda v: erf_exponent(v + 1), (0, 3 if single else 5), 0.3),
        ("fast_erf", "erf s = s + s P(s²)", tail(erf, same, same, sqrt), squared(1), 1.2),
        ("fast_erf_tail", "erfc a = 2^(a P(a))",
         lambda a: (log(erfc(a)) / (a * LN2), a * LN2 * erfc(a) / erf(a)), (1, 4 if single else 6), 1.5),
        ("fast_erfc", "(1 + 2a) exp(a²) erfc a = 1 + v P(v - ½), v = a/(a + 2)",
         tail(lambda v: scaled_erfc(2 * v - 1), one, same, lambda w: w + 0.5), (-0.5, erfc_range[1] / 2), 0.3),
        ("low_exp2", "2^x = 1 + x P(x)", tail(exp2, one, same), exp2_range, 0.9 * low),
        ("low_log2", "log2(1 + x) = x P(x)", tail(log2p, zero, same), log_range, 0.9 * low),
        ("low_pow_log2", "log2(1 + x) = x P(x)", tail(log2p, zero, same), log_range, low / (130 if single else 1000)),
        ("low_sin", "sin r = r + r³ P(r²)", odd(sin), half, 0.99 * low, *crest(p, -1e-9, 1e-9)),
        ("low_tan", "tan r = r + r³ P(r²)", odd(tan), quarter, 0.9 * low),
    ] + single * [
        ("fast_atanh", "2 atanh(s)/ln 2 = 2s/ln 2 + s³ P(s²)",
         tail(lambda s: atanh2(s) / LN2, lambda s: 2 * s / LN2, cube, sqrt), atanh_range, 0.005),
        ("log2_near_one", "log2(1 + x) = x P(x)", tail(log2p, zero, same), around(0.0625), 40),
        ("small_tanh", "tanh s = s + s³ P(s²)", odd(tanh), squared(0.625), 0.2),
        ("low_tanh", "tanh s = s P(s²) / (1 + 4s²/9 + s⁴/63)",
         tail(tanh, zero, lambda s: s / (1 + 4 * s**2 / 9 + s**4 / 63), sqrt), squared(4.2), 0.8 * low),
    ]


def constants(p):
    """(name, value, parts): each part is the rounded remainder of those before it."""
    erfc0, erfc1 = mp.taylor(scaled_erfc, 0, 1)
    return [
        ("LN_2", LN2, 2), ("LN_10", LN10, 2), ("LOG2_E", 1 / LN2, 2), ("LOG10_E", 1 / LN10, 2),
        ("LOG2_10", LN10 / LN2, 2), ("HALF_PI", pi / 2, 2), ("TWO_THIRDS", mp.mpf(2) / 3, 2),
        ("ERF_SLOPE", 2 / sqrt(pi), 2), ("ERFC_0", erfc0, 2), ("ERFC_1", erfc1, 1),
        ("INVERSE_CBRT_2", 1 / mp.cbrt(2), 1), ("INVERSE_CBRT_4", 1 / mp.cbrt(4), 1),
    ]


def literal(value, p):
    """The shortest decimal that reads back as `value`."""
    texts = (f"{float(value):.{digits}e}" for digits in range(17))
    return next(text for text in texts if rounded(mp.mpf(text), p) == value)


def split(value, precisions, p, mode="n"):
    parts = []
    for precision in precisions:
        parts.append(rounded(value - sum(parts), precision, mode))
    return [literal(part, p) for part in parts]


def write(folder, p, width, words):
    out = [
        "//! Constants and minimax polynomials, written by `fit.py`. Errors are relative, in units",
        f"//! of 2^-{p}.",
        '#![allow(clippy::approx_constant, reason = "leading parts are the usual constants")]\n',
        "use super::{Bits, Float, generic::float::mla};\n",
    ]
    for name, value, count in constants(p):
        parts = split(value, [p] * count, p)
        kind, text = ("Float", parts[0]) if count == 1 else (f"[Float; {count}]", f"[{', '.join(parts)}]")
        out.append(f"pub const {name}: {kind} = {text};")
    out.append("\n// The product of a leading part and any exponent is exact.")
    for name, value in [("SHORT_LN_2", LN2), ("SHORT_LOG10_2", LN2 / LN10)]:
        out.append(f"pub const {name}: [Float; 2] = [{', '.join(split(value, [2 * p - width, p], p))}];")
    out.append("\n/// π/2 in positive parts, so that subtracting no multiple of them leaves -0.0 as it is.")
    out.append(f"pub const QUARTER_TURN: [Float; 3] = [{', '.join(split(pi / 2, [p] * 3, p, 'd'))}];")
    with mp.workprec(width * (words + 1)):
        bits = [int(mp.ldexp(2 / pi, width * i)) % 2**width for i in range(words)]
    out.append("\n/// The bits of 2/π, after one word for its integer part.")
    rows = "".join("    " + " ".join(f"{w:#_x}," for w in bits[i : i + 4]) + "\n" for i in range(0, words, 4))
    out.append(f"#[rustfmt::skip]\npub const TWO_OVER_PI: [Bits; {words}] = [\n{rows}];")
    for name, meaning, sample, (a, b), budget, *pins in polynomials(p):
        xs = [(a + b) / 2 + (b - a) / 2 * cos(pi * (i + 0.5) / NODES) for i in range(NODES)]
        ys, weights = zip(*map(sample, xs))
        fits = (fit(terms, xs, ys, weights, pins, p, mp.ldexp(budget, -p)) for terms in range(1, 30))
        coefficients, error = next(filter(None, fits))
        if pins:
            coefficients = raise_crest(coefficients, p)
        error = mp.nstr(mp.ldexp(error, p), 2)
        print(folder, name, len(coefficients), "terms, error", error)
        out.append(f"\n/// {meaning}, within {error}.\npub fn {name}(x: Float) -> Float {{")
        out.append(f"horner!(x, {', '.join(literal(c, p) for c in coefficients)})\n}}")
    path = Path(__file__).parent / "src" / folder / "fitted.rs"
    path.write_text("\n".join(out) + "\n")
    subprocess.run(["rustfmt", "--edition=2024", path], check=True)


write("single", 24, 32, 8)
write("double", 53, 64, 20)
