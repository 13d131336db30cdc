"""Student's t, for outcomes with outliers."""

import math
from dataclasses import dataclass

from mismeasure.arrays import Array
from mismeasure.bayes.families.base import (
    SPREAD,
    Arguments,
    Continuous,
    ParameterSpec,
)
from mismeasure.bayes.maths import special
from mismeasure.bayes.maths.backend import Backend, Random
from mismeasure.bayes.maths.priors import Prior
from mismeasure.tails import beta_fraction


@dataclass(frozen=True)
class Student(Continuous):
    """f is proportional to (1 + z**2 / df) ** (-(df + 1) / 2) / sd, with z = (y - eta) / sd."""

    name = "student"
    parameters = {"sd": SPREAD, "df": ParameterSpec(Prior("gamma", (2.0, 0.1)), 10.0)}
    heavy_tailed = True

    def log_density(self, be: Backend, y: Array, args: Arguments) -> Array:
        df, log, gammaln = args["df"], be.xp.log, be.special.gammaln
        constant = gammaln((df + 1) / 2) - gammaln(df / 2) - 0.5 * log(df * math.pi) - log(args["sd"])
        return constant - (df + 1) / 2 * be.xp.log1p(((y - args["eta"]) / args["sd"]) ** 2 / df)

    def log_cdf(self, be: Backend, y: Array, args: Arguments) -> Array:
        """The tail beyond z is |z| f(z) / (df B(x)), and the mass between 0 and z is |z| f(z) / B(1 - x).

        B is the incomplete beta function's continued fraction, at x = df / (df + z**2). Unlike JAX's own function,
        it has a gradient in df.
        """
        xp, df, z = be.xp, args["df"], (y - args["eta"]) / args["sd"]
        log_density = self.log_density(be, z, {"eta": 0.0, "sd": 1.0, "df": df})
        x, far = df / (df + z * z), z * z * (df + 2) > 3 * df
        fraction = beta_fraction(xp.where(far, x, 1 - x), xp.where(far, df / 2, 0.5), xp.where(far, 0.5, df / 2))
        log_tail = xp.log(xp.where(far, xp.abs(z), 0.1) / (df * fraction)) + log_density
        tail = xp.where(z < 0, log_tail, be.log_complement(xp.minimum(log_tail, -0.1)))
        return xp.where(far, tail, xp.log(0.5 + xp.where(far, 0.0, z) * xp.exp(log_density) / fraction))

    def log_survival(self, be: Backend, y: Array, args: Arguments) -> Array:
        return self.log_cdf(be, 2 * args["eta"] - y, args)

    def mean(self, args: Arguments) -> Array:
        return args["eta"]

    def quantile(self, chance: Array, args: Arguments) -> Array:
        return args["eta"] + args["sd"] * special.stdtrit(args["df"], chance)

    def sample(self, random: Random, args: Arguments, shape: tuple[int, ...]) -> Array:
        return args["eta"] + args["sd"] * random.standard_t(args["df"], shape)
