"""Distributions."""

import math

from sheetevolve.graph.nodes import ONE, ZERO, Node, floor, require, where
from sheetevolve.graph.special import exp, ln, normal_cdf, special, sqrt
from sheetevolve.lowering.registry import Flag, function


def _chance(p: Node) -> Node:
    return require((p >= 0) & (p <= 1), p)


def _positive(x: Node) -> Node:
    return require(x > 0, x)


def _not_negative(x: Node) -> Node:
    return require(x >= 0, x)


def _freedom(degrees: Node) -> Node:
    return _positive(floor(degrees))


def _log_factorial(n: Node) -> Node:
    return special("gammaln", n + 1)


@function("PHI")
def normal_density(z: Node) -> Node:
    return exp(z * z * -0.5) / math.sqrt(2 * math.pi)


@function("NORM.S.DIST", "NORMSDIST")
def standard_normal(z: Node, cumulative: Flag = ONE) -> Node:
    return where(cumulative, normal_cdf(z), normal_density(z))


@function("GAUSS")
def gauss(z: Node) -> Node:
    return standard_normal(z) - 0.5


@function("NORM.DIST", "NORMDIST")
def normal(x: Node, mean: Node, spread: Node, cumulative: Flag) -> Node:
    return standard_normal((x - mean) / _positive(spread), cumulative) / where(cumulative, 1, spread)


@function("NORM.S.INV", "NORMSINV")
def standard_normal_inverse(p: Node) -> Node:
    return special("ndtri", p)


@function("NORM.INV", "NORMINV")
def normal_inverse(p: Node, mean: Node, spread: Node) -> Node:
    return mean + _positive(spread) * standard_normal_inverse(p)


@function("LOGNORM.DIST", "LOGNORMDIST")
def lognormal(x: Node, mean: Node, spread: Node, cumulative: Flag = ONE) -> Node:
    return normal(ln(x), mean, spread, cumulative) / where(cumulative, 1, x)


@function("LOGNORM.INV", "LOGINV")
def lognormal_inverse(p: Node, mean: Node, spread: Node) -> Node:
    return exp(normal_inverse(p, mean, spread))


@function("CONFIDENCE", "CONFIDENCE.NORM")
def confidence(alpha: Node, spread: Node, size: Node) -> Node:
    return require(alpha < 1, -standard_normal_inverse(alpha / 2) * _positive(spread) / sqrt(_freedom(size)))


@function("EXPON.DIST", "EXPONDIST")
def exponential(x: Node, rate: Node, cumulative: Flag) -> Node:
    power = -_not_negative(x) * _positive(rate)
    return where(cumulative, -special("expm1", power), rate * exp(power))


@function("WEIBULL.DIST", "WEIBULL")
def weibull(x: Node, shape: Node, scale: Node, cumulative: Flag) -> Node:
    ratio = _not_negative(x) / _positive(scale)
    power = -(ratio ** _positive(shape))
    density = where(x, shape / scale * ratio ** (shape - 1) * exp(power), power * 0)
    return where(cumulative, -special("expm1", power), density)


@function("POISSON.DIST", "POISSON")
def poisson(x: Node, mean: Node, cumulative: Flag) -> Node:
    count, mean = _not_negative(floor(x)), _not_negative(mean)
    mass = where(mean, exp(count * ln(mean) - mean - _log_factorial(count)), count.equals(0))
    return where(cumulative, special("gammaincc", count + 1, mean), mass)


@function("BINOM.DIST", "BINOMDIST")
def binomial(successes: Node, trials: Node, p: Node, cumulative: Flag) -> Node:
    k, p = _not_negative(floor(successes)), _chance(p)
    rest = _not_negative(require(trials < 2**31, floor(trials)) - k)
    ways = _log_factorial(k + rest) - _log_factorial(k) - _log_factorial(rest)
    mass = where(p, where(1 - p, exp(ways + k * ln(p) + rest * special("log1p", -p)), ~rest), ~k + rest * 0)
    return where(cumulative, where(rest, special("betainc", rest, k + 1, 1 - p), 1 + p * 0), mass)


@function("GAMMA.DIST", "GAMMADIST")
def gamma(x: Node, shape: Node, scale: Node, cumulative: Flag) -> Node:
    ratio, shape = _not_negative(x) / _positive(scale), _positive(shape)
    inside = exp((shape - 1) * ln(ratio) - ratio - special("gammaln", shape)) / scale
    return where(cumulative, special("gammainc", shape, ratio), where(ratio, inside, require(shape > 1, 0)))


@function("GAMMA.INV", "GAMMAINV")
def gamma_inverse(p: Node, shape: Node, scale: Node) -> Node:
    return special("gammaincinv", _positive(shape), _chance(p)) * _positive(scale)


@function("CHISQ.DIST")
def chi_squared(x: Node, degrees: Node, cumulative: Flag) -> Node:
    return gamma(x, _freedom(degrees) / 2, ONE * 2, cumulative)


@function("CHISQ.DIST.RT", "CHIDIST")
def chi_squared_tail(x: Node, degrees: Node) -> Node:
    return special("gammaincc", _freedom(degrees) / 2, _not_negative(x) / 2)


@function("CHISQ.INV")
def chi_squared_inverse(p: Node, degrees: Node) -> Node:
    return gamma_inverse(p, _freedom(degrees) / 2, ONE * 2)


@function("CHISQ.INV.RT", "CHIINV")
def chi_squared_tail_inverse(p: Node, degrees: Node) -> Node:
    return special("gammainccinv", _freedom(degrees) / 2, _chance(p)) * 2


def _beta_density(share: Node, alpha: Node, beta: Node) -> Node:
    inside = exp((alpha - 1) * ln(share) + (beta - 1) * special("log1p", -share) - special("betaln", alpha, beta))
    return where(share, where(1 - share, inside, require(beta > 1, 0)), require(alpha > 1, 0))


@function("BETA.DIST")
def beta_distribution(x: Node, alpha: Node, beta: Node, cumulative: Flag, low: Node = ZERO, high: Node = ONE) -> Node:
    share, alpha, beta = _chance((x - low) / _positive(high - low)), _positive(alpha), _positive(beta)
    return where(cumulative, special("betainc", alpha, beta, share), _beta_density(share, alpha, beta) / (high - low))


@function("BETA.INV", "BETAINV")
def beta_inverse(p: Node, alpha: Node, beta: Node, low: Node = ZERO, high: Node = ONE) -> Node:
    share = special("betaincinv", _positive(alpha), _positive(beta), require((p > 0) & (p < 1), p))
    return low + share * _positive(high - low)


@function("T.DIST")
def student(x: Node, degrees: Node, cumulative: Flag) -> Node:
    n = _freedom(degrees)
    density = exp(-(n + 1) / 2 * special("log1p", x * x / n) - special("betaln", n / 2, 0.5)) / sqrt(n)
    return where(cumulative, special("stdtr", n, x), density)


@function("T.DIST.RT")
def student_tail(x: Node, degrees: Node) -> Node:
    return student(-x, degrees, ONE)


@function("T.DIST.2T")
def student_tails(x: Node, degrees: Node) -> Node:
    return student_tail(_not_negative(x), degrees) * 2


@function("T.INV")
def student_inverse(p: Node, degrees: Node) -> Node:
    return special("stdtrit", _freedom(degrees), require((p > 0) & (p < 1), p))


@function("T.INV.2T", "TINV")
def student_tails_inverse(p: Node, degrees: Node) -> Node:
    return -student_inverse(_chance(p) / 2, degrees)


@function("F.DIST")
def fisher(x: Node, first: Node, second: Node, cumulative: Flag) -> Node:
    m, n = _freedom(first), _freedom(second)
    whole = m * _not_negative(x) + n
    density = _beta_density(m * x / whole, m / 2, n / 2) * m * n / (whole * whole)
    return where(cumulative, special("betainc", m / 2, n / 2, m * x / whole), density)


@function("F.DIST.RT", "FDIST")
def fisher_tail(x: Node, first: Node, second: Node) -> Node:
    m, n = _freedom(first), _freedom(second)
    return special("betainc", n / 2, m / 2, n / (m * _not_negative(x) + n))


@function("F.INV.RT", "FINV")
def fisher_tail_inverse(p: Node, first: Node, second: Node) -> Node:
    m, n = _freedom(first), _freedom(second)
    return (1 / _positive(special("betaincinv", n / 2, m / 2, _chance(p))) - 1) * n / m


@function("F.INV")
def fisher_inverse(p: Node, first: Node, second: Node) -> Node:
    m, n = _freedom(first), _freedom(second)
    share = special("betaincinv", m / 2, n / 2, _chance(p))
    return share / _positive(1 - share) * n / m
