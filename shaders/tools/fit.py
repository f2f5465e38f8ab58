#!/usr/bin/env python3
"""Fits the polynomials and splits the constants of the math library.

Run it with no arguments to rewrite library/math/fitted_float.h and fitted_double.h. It needs mpmath.

Each polynomial is a least-squares fit on Chebyshev nodes, which is within a small factor of the minimax fit, weighted
so that the residual is the relative error of the function that it serves. The coefficients are rounded to the target
type one at a time from the constant term up, and those not yet rounded absorb each rounding error. The degree is the
lowest that meets the stated bound.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 320
Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Format:
    name: str
    width: int
    precision: int
    max_exponent: int
    suffix: str

    def round(self, value: mpf, bits: int | None = None) -> mpf:
        with mp.workprec(bits or self.precision):
            return +value

    def literal(self, value: mpf) -> str:
        mantissa, exponent = float(value).hex().split("p")
        return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"


@dataclass(frozen=True)
class Fit:
    """A polynomial that approximates `function` on [low, high]; `weight` turns its error into a relative one."""

    name: str
    meaning: str
    function: Function
    weight: Function
    low: mpf
    high: mpf
    bound: float  # In units of 2^-precision.

    def nodes(self, count: int) -> list[mpf]:
        middle, radius = (self.low + self.high) / 2, (self.high - self.low) / 2
        return [middle + radius * mp.cospi(mpf(2 * i + 1) / (2 * count)) for i in range(count)]

    def solve(self, terms: int, format: Format) -> list[mpf]:
        """The coefficients, highest degree first."""
        rows = [
            [self.weight(x) * column for column in [*(x**n for n in reversed(range(terms))), self.function(x)]]
            for x in self.nodes(2 * terms + 8)
        ]
        samples = mp.matrix(rows)
        triangle = mp.cholesky(samples.T * samples, tol=mpf(2) ** -600).T
        result = [mpf(0)] * terms
        for row in reversed(range(terms)):
            known = sum(triangle[row, column] * result[column] for column in range(row + 1, terms))
            result[row] = format.round((triangle[row, terms] - known) / triangle[row, row])
        return result

    def definition(self, format: Format) -> str:
        checks = [(x, self.function(x), self.weight(x)) for x in self.nodes(200)]
        for terms in range(2, 32):
            coefficients = self.solve(terms, format)
            error = max(abs((mp.polyval(coefficients, x) - y) * weight) for x, y, weight in checks)
            if error * 2**format.precision <= self.bound:
                break
        else:
            raise ArithmeticError(f"no {format.name} polynomial meets the bound for {self.name}")
        first, *rest = map(format.literal, coefficients)
        steps = "".join(f"    p = mad(p, x, {coefficient});\n" for coefficient in rest)
        return (
            f"// {self.meaning}, for x in [{float(self.low):.4g}, {float(self.high):.4g}].\n"
            f"// Relative error 2^{float(mp.log(error, 2)):.1f}.\n"
            f"HELPER real {self.name}(real x) {{\n    real p = {first};\n{steps}    return p;\n}}\n"
        )


def odd(name: str, label: str, function: Function, limit: mpf, bound: float) -> Fit:
    """The tail of an odd function whose series starts with its argument."""
    return Fit(
        name,
        f"{label}(t) = t + t x P(x), where x = t^2",
        lambda x: (function(mp.sqrt(x)) / mp.sqrt(x) - 1) / x,
        lambda x: x * mp.sqrt(x) / function(mp.sqrt(x)),
        mpf(0),
        mpf(limit) ** 2,
        bound,
    )


def scaled_erfc(t: mpf) -> mpf:
    x = 3 * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def stirling(x: mpf) -> mpf:
    t = 1 / mp.sqrt(x)
    return t * (mp.loggamma(t) - (t - 0.5) * mp.log(t) + t - mp.log(2 * mp.pi) / 2)


def fits(format: Format) -> Iterator[Fit]:
    # The reduced arguments of exp, sin and tan overshoot a little, since their quotients are inexact.
    half_ln2, root2 = mpf("0.348"), mp.sqrt(2)
    erfc_limit = mp.sqrt((format.max_exponent + format.precision) * mp.ln2)
    yield Fit("exp_tail", "exp(x) = 1 + x + x^2 P(x)", lambda x: (mp.expm1(x) - x) / x**2,
              lambda x: x**2 / mp.expm1(x), -half_ln2, half_ln2, 0.4)
    yield Fit("log_tail", "log(1 + x) = x + x^2 P(x)", lambda x: (mp.log1p(x) - x) / x**2,
              lambda x: x**2 / mp.log1p(x), 1 / root2 - 1, root2 - 1, 0.65)
    yield Fit("atanh_tail", "atanh(t) = t + t x (1/3 + x P(x)), where x = t^2",
              lambda x: ((mp.atanh(mp.sqrt(x)) / mp.sqrt(x) - 1) / x - mpf(1) / 3) / x,
              lambda x: x**2, mpf(0), (3 - 2 * root2) ** 2, 1 / format.max_exponent)
    yield odd("sin_tail", "sin", mp.sin, mpf("0.79"), 0.3)
    yield Fit("cos_tail", "cos(t) = 1 + x P(x), where x = t^2", lambda x: (mp.cos(mp.sqrt(x)) - 1) / x,
              lambda x: x / mp.cos(mp.sqrt(x)), mpf(0), mpf("0.79") ** 2, 0.3)
    yield odd("tan_tail", "tan", mp.tan, mpf("0.79"), 0.5)
    yield odd("asin_tail", "asin", mp.asin, mpf("0.5"), 0.3)
    yield odd("atan_tail", "atan", mp.atan, mpf(1), 0.5)
    yield odd("sinh_tail", "sinh", mp.sinh, mpf(1), 0.6)
    yield odd("tanh_tail", "tanh", mp.tanh, mpf("0.625"), 0.5)
    yield Fit("erf_ratio", "erf(t) = t P(x), where x = t^2", lambda x: mp.erf(mp.sqrt(x)) / mp.sqrt(x),
              lambda x: mp.sqrt(x) / mp.erf(mp.sqrt(x)), mpf(0), mpf(1), 2)
    yield Fit("erfc_ratio", "erfc(t) = exp(-t^2) P(x) / (1 + 2t), where x = (t - 3) / (t + 3)", scaled_erfc,
              lambda x: 1 / scaled_erfc(x), mpf(-1), (erfc_limit - 3) / (erfc_limit + 3), 2)
    yield Fit("gamma_tail", "1 / gamma(1 + x) = 1 + x P(x)", lambda x: (mp.rgamma(1 + x) - 1) / x,
              lambda x: mpf(1), mpf("-0.5"), mpf("0.5"), 1)
    yield Fit("stirling_tail", "lgamma(t) = (t - 1/2) log(t) - t + log(2 pi) / 2 + P(x) / t, where x = 1 / t^2",
              stirling, mp.sqrt, mpf(0), mpf(1) / 64, 0.5)


def constants(format: Format) -> Iterator[str]:
    def split(name: str, value: mpf, parts: list[tuple[str, int | None]]) -> Iterator[str]:
        for suffix, bits in parts:
            part = format.round(value, bits)
            value -= part
            yield f"#define {name}{suffix} ({format.literal(part)})"

    yield "// Constants as sums of parts. The product of a _SHORT part and any exponent is exact."
    short = format.precision - format.max_exponent.bit_length() - 1
    yield from split("PI", mp.pi, [("", None), ("_LO", None), ("_LOWEST", None)])
    for name, value in [("LN2", mp.ln2), ("LOG10_2", mp.log10(2))]:
        yield from split(name, value, [("", None)])
        yield from split(name, value, [("_SHORT", short), ("_REST", None)])
    for name, value in [("LOG2_E", 1 / mp.ln2), ("LOG10_E", 1 / mp.ln10), ("TWO_THIRDS", mpf(2) / 3),
                        ("LOG_SQRT_2PI", mp.log(2 * mp.pi) / 2)]:
        yield from split(name, value, [("", None), ("_LO", None)])
    for name, value in [("INV_PI", 1 / mp.pi), ("LN10", mp.ln10), ("LOG2_10", mp.log(10, 2)),
                        ("SQRT_HALF", mp.sqrt(0.5))]:
        yield from split(name, value, [("", None)])

    def word(value: mpf, index: int) -> str:
        bits = int(mp.ldexp(value, format.width * index)) % 2**format.width
        return f"{bits:#0{format.width // 4 + 2}x}u{'l' * (format.width // 64)}"

    yield "\n// pi / 4, as a binary fraction."
    yield f"#define QUARTER_PI_BITS {word(mp.pi / 4, 1)}"
    yield "\n// The words of 1 / (2 pi), from its integer part down."
    with mp.workprec(1400):
        words = [word(1 / (2 * mp.pi), index) for index in range(format.max_exponent // format.width + 4)]
    yield "#define TURN_BITS \\\n    " + ", \\\n    ".join(", ".join(words[i : i + 4]) for i in range(0, len(words), 4))


def main() -> None:
    for format in [Format("float", 32, 24, 128, "f"), Format("double", 64, 53, 1024, "")]:
        head = "// Written by tools/fit.py, which says how the polynomials are fitted. Do not edit.\n"
        parts = [head, "\n".join(constants(format)) + "\n", *(fit.definition(format) for fit in fits(format))]
        (Path(__file__).parent.parent / f"library/math/fitted_{format.name}.h").write_text("\n".join(parts))


if __name__ == "__main__":
    main()
