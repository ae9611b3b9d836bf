"""Slow, general ways to the right answer: finite differences, quadrature and search.

The checks use these in place of closed forms, so reading a check does not solve its exercise.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Function = Callable[[Any], Any]


def log_normal(x: Any, mean: Any, sd: Any) -> Any:
    """log N(x; mean, sd**2), element by element."""
    return -0.5 * ((x - mean) / sd) ** 2 - anp.log(sd) - 0.5 * np.log(2 * np.pi)


def log_multinormal(x: Array, mean: Array, covariance: Array) -> float:
    """log N(x; mean, covariance), as independent normals along the principal axes."""
    variances, axes = np.linalg.eigh(covariance)
    return float(log_normal((x - mean) @ axes, 0.0, np.sqrt(variances)).sum())


def derivative(function: Function, x: Array, step: float = 2e-4) -> Array:
    """Five-point finite differences in each entry of x (P,), stacked along a last axis."""

    def along(h: Array) -> Array:
        near, far = function(x + h) - function(x - h), function(x + 2 * h) - function(x - 2 * h)
        return (8 * near - far) / (12 * step)

    return np.stack([along(h) for h in step * np.eye(len(x))], axis=-1)


def expectation(function: Function, mean: Array, covariance: Array) -> Any:
    """The mean of function(w) under a Gaussian, from 2 D points: exact up to cubics."""
    offsets = np.linalg.cholesky(len(mean) * covariance).T
    return np.mean([function(mean + offset) for offset in (*offsets, *-offsets)], axis=0)


def kl(q: tuple[Array, Array], p: tuple[Array, Array]) -> float:
    """KL(q || p) from its definition, for Gaussians given as (mean, covariance)."""
    return expectation(lambda w: log_multinormal(w, *q) - log_multinormal(w, *p), *q)


def normalised(log_density: Function, dims: int) -> tuple[Array, Array, float]:
    """Mean, covariance and log integral of exp(log_density), where that is a quadratic."""
    zero, unit = np.zeros(dims), np.eye(dims)
    at_zero, at_unit = log_density(zero), np.array([log_density(e) for e in unit])
    at_pair = np.array([[log_density(a + b) for b in unit] for a in unit])
    curvature = at_pair - at_unit[:, None] - at_unit + at_zero
    slope = at_unit - at_zero - np.diag(curvature) / 2
    covariance = np.linalg.inv(-curvature)
    mean = covariance @ slope
    return mean, covariance, log_density(mean) - log_multinormal(mean, mean, covariance)


def peak(function: Function, dims: int, step: float = 4e-3) -> tuple[Array, Array]:
    """Where a smooth concave function is largest, and the inverse of its negative Hessian there.

    The function takes stacked points, (..., dims), so all the finite differences are one call.
    """
    moves = step * np.multiply.outer([-2, -1, 1, 2], np.eye(dims))
    stencil, x = np.array([1, -8, 8, -1]) / (12 * step), np.zeros(dims)
    for _ in range(40):
        values = function(x + moves[:, :, None, None] + moves)
        inverse = np.linalg.inv(-np.einsum("a,aibj,b->ij", stencil, values, stencil))
        move = inverse @ (stencil @ function(x + moves))
        x = x + move
        if np.abs(move).max() < 1e-8:
            break
    return x, inverse


_legendre = cache(np.polynomial.legendre.leggauss)


def nodes(low: Any, high: Any) -> tuple[Array, Array]:
    """Gauss-Legendre points and their widths, along a new first axis, for integrals on a range."""
    points, widths = _legendre(80)
    half = (np.asarray(high) - low) / 2
    return low + np.multiply.outer(points + 1, half), np.multiply.outer(widths, half)


def normal_average(function: Function, mean: Any, sd: Any) -> Array:
    """E function(z) for z ~ N(mean, sd**2), element by element. It may have a kink at 0."""
    low, high = mean - 14 * sd, mean + 14 * sd
    kink = np.clip(0.0, low, high)
    z, widths = np.concatenate([nodes(low, kink), nodes(kink, high)], axis=1)
    return np.sum(widths * np.exp(log_normal(z, mean, sd)) * function(z), axis=0)


def argmax(function: Function, low: float, high: float) -> float:
    """Where a function of one number, with one peak in the range, is largest."""
    from scipy.optimize import minimize_scalar  # slow to import, and few checks need it

    return minimize_scalar(lambda x: -function(x), bounds=(low, high), options={"xatol": 1e-10}).x
