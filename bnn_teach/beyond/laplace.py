"""The Laplace approximation: a Gaussian at the mode, with MacKay's estimate of the evidence.

The network is linearised around its MAP weights, f(x; w) ~ f(x; w*) + J(x) (w - w*). That makes
the curvature (Gauss-Newton) positive, and predictions use the same linearised network.
"""

from collections.abc import Iterator, Sequence

import autograd.numpy as np
from autograd import elementwise_grad, make_vjp, value_and_grad
from scipy.linalg import LinAlgError, cho_solve, cholesky, lapack, solve_triangular

from .._parts import need, provides
from ..arrays import Array, Weights, to_layers, to_vector
from ..gaussian import LOG_2PI
from ..joint import log_joint
from ..layers import dense_layer, with_ones
from ..likelihoods import Likelihood
from ..network import BNN, CHUNK, family_of

TINY = 1e-6  # keeps 0 / 0 away when the data determines nothing in a layer


def linearise(model: BNN, weights: Weights, x: Array) -> tuple[Array, Array]:
    """Outputs (N, K), and their Jacobian in all P weights (N, K, P).

    A point's output depends on its own pre-activations z alone, so one backward pass finds
    df/dz for all the points, and df/dW = [h, 1]' df/dz.
    """
    inputs = []

    def noted(index: int, h: Array) -> Array:
        inputs.append(with_ones(h))
        return dense_layer(h, weights[index])

    def nudged(nudges: list[Array]) -> Array:
        return model.propagate(x, lambda index, h: dense_layer(h, weights[index]) + nudges[index])

    outputs = model.propagate(x, noted)
    backward, _ = make_vjp(nudged)([np.zeros((len(x), width)) for width in model.layers[1:]])
    by_output = [
        to_vector([inputs[i][:, :, None] * dz[:, None, :] for i, dz in enumerate(backward(unit))])
        for unit in np.eye(outputs.shape[1])[:, None, :] * np.ones(outputs.shape)
    ]
    return outputs, np.stack(by_output, axis=1)


def in_chunks(model: BNN, weights: Weights, x: Array) -> Iterator[tuple[slice, Array, Array]]:
    """`linearise` for a few rows of x at a time: the rows, their outputs and their Jacobian."""
    size = max(1, CHUNK // (model.size * model.layers[-1]))
    for rows in (slice(start, start + size) for start in range(0, len(x), size)):
        with np.errstate(over="ignore"):  # autograd finds tanh's slope, 0, as 1 / infinity
            outputs, jacobian = linearise(model, weights, x[rows])
        yield rows, outputs, jacobian


def gauss_newton(jacobian: Array, curvature: Array) -> Array:
    """The data's share of the precision: sum_n J_n' curvature_n J_n, for curvatures (N, K, K)."""
    values, vectors = np.linalg.eigh(curvature)
    rows = np.einsum("nkj,nkp->njp", vectors * np.sqrt(np.maximum(values, 0))[:, None], jacobian)
    rows = np.reshape(rows, (-1, jacobian.shape[-1]))
    return rows.T @ rows


def prior_curvature(model: BNN, weights: Weights) -> Array:
    """The prior's share, (P,): minus its second derivative, which is 1 / variance if Gaussian.

    In a heavy tail that is negative. Like Gauss-Newton, we leave negative curvature out.
    """
    mean, sd = to_vector([p.mean for p in model.prior]), to_vector([p.sd for p in model.prior])
    second = elementwise_grad(elementwise_grad(family_of(model).log_prob))
    return np.maximum(-second((to_vector(weights) - mean) / sd), 0) / sd**2


def likelihood_curvature(likelihood: Likelihood, outputs: Array, y: Array) -> Array:
    """(N, K, K): the Fisher information if given, or else minus the Hessian if positive."""
    rows, width = outputs.shape
    if not provides(likelihood, "fisher"):
        backward, _ = make_vjp(elementwise_grad(likelihood.log_prob))(outputs, y)
        units = np.eye(width)[:, None, :] * np.ones_like(outputs)
        hessian = -np.stack([backward(unit) for unit in units], axis=1)
        values = np.linalg.eigvalsh(hessian)
        if values.min() > -1e-9 * values.max():
            return hessian
    purpose = "The Hessian of log_prob is zero or has the wrong sign, so fit_laplace"
    fisher = need(likelihood, "fisher", purpose)(outputs)
    if np.size(fisher) not in (width**2, rows * width**2):
        raise ValueError(f"`fisher` must return (N, K, K), not {np.shape(fisher)}.")
    return np.reshape(fisher, (-1, width, width)) * np.ones((rows, 1, 1))


def precision(model: BNN, weights: Weights, x: Array, y: Array) -> Array:
    """The prior's curvature plus the data's, (P, P)."""
    total = np.diag(prior_curvature(model, weights))
    for rows, outputs, jacobian in in_chunks(model, weights, x):
        total += gauss_newton(jacobian, likelihood_curvature(model.likelihood, outputs, y[rows]))
    return total


def factorise(precision: Array) -> Array:
    """The lower triangle L with L L' = precision."""
    try:
        return cholesky(precision, lower=True)
    except (LinAlgError, ValueError):
        raise FloatingPointError(
            "The curvature at the mode is singular or not finite. Pass standardize=True, or "
            "choose a smaller prior_sd or a larger noise_sd."
        ) from None


@np.errstate(all="ignore")
def newton_step(
    model: BNN, weights: Weights, x: Array, y: Array, precision: Array, damping: float
) -> tuple[Weights, float, float]:
    """A Gauss-Newton step, damped until it goes uphill: the weights, their height, the damping."""
    height, slope = value_and_grad(log_joint, 1)(model, weights, x, y)
    for _ in range(20):
        factor = factorise(precision + damping * np.eye(model.size))
        step = cho_solve((factor, True), to_vector(slope))
        moved = to_layers(to_vector(weights) + step, model.shapes)
        if (reached := log_joint(model, moved, x, y)) >= height - 1e-12 * abs(height):
            return moved, reached, damping / 4
        damping = max(8 * damping, 1e-3)
    return weights, height, 1.0


def shifts(factor: Array, noise: Array) -> Array:
    """Standard normal noise (S, P) -> draws of w - w*, (S, P), with covariance (L L')^-1."""
    return solve_triangular(factor, noise.T, lower=True, trans="T").T


def linearised_outputs(model: BNN, mode: Weights, x: Array, shifts: Array) -> Array:
    """f(x; w*) + J(x) (w - w*) for each shift: (S, N, K)."""
    parts = [
        f + np.reshape(shifts @ np.reshape(jacobian, (-1, model.size)).T, (-1, *f.shape))
        for _, f, jacobian in in_chunks(model, mode, x)
    ]
    return np.concatenate(parts, axis=1)


def log_evidence(log_joint_at_mode: Array, factor: Array) -> Array:
    """The peak's height times its width. `factor` is the precision's Cholesky factor."""
    return log_joint_at_mode + 0.5 * len(factor) * LOG_2PI - np.sum(np.log(np.diag(factor)))


# Tuning the prior and the noise.


def covariance_root(factor: Array) -> tuple[Array, Array]:
    """R = L^-1, for which R' R is the covariance; and each weight's posterior variance."""
    root = lapack.dtrtri(factor, lower=1)[0]
    return root, np.sum(root**2, axis=0)


def output_covariances(model: BNN, weights: Weights, x: Array, root: Array) -> Array:
    """J covariance J' at each point: (N, K, K)."""
    halves = (jacobian @ root.T for *_, jacobian in in_chunks(model, weights, x))
    return np.concatenate([half @ half.mT for half in halves])


def mackay_update(
    model: BNN, mode: Weights, variances: Sequence[Array], per_input: bool = False
) -> tuple[list[Array], float]:
    """For a Gaussian prior: the log variances at which the evidence is flat, if the mode stays.

    A weight counts as determined by the data as far as its posterior variance is below the
    prior's. A variance is then a sum of squares over that count. Also returns the total count.
    The sums run over a layer, or with `per_input` over each row of the first.
    """
    log_variances, total = list[Array](), 0.0
    for w, variance, p in zip(mode, variances, model.prior, strict=True):
        group = {"axis": 1, "keepdims": True} if per_input and not log_variances else {}
        determined = np.sum(1 - variance / p.variance, **group)
        squares = np.sum((w - p.mean) ** 2 / p.variance, **group)
        ratio = (squares + TINY) / (np.maximum(determined, 0) + TINY)
        log_variances.append(p.log_variance + np.log(ratio))
        total += np.sum(determined)
    return log_variances, total


def mackay_noise_update(outputs: Array, y: Array, determined: float) -> float:
    """The log noise variance: the squared errors, over the points that the weights left free."""
    variance = np.sum((y - outputs[:, 0]) ** 2) / max(len(y) - determined, TINY)
    return np.log(max(variance, 1e-8 * (y.var() or 1)))


def expected_log_joint(
    model: BNN, mode: Weights, outputs: Array, y: Array, covariances: Array, variances: Array
) -> Array:
    """E log p(y, w) under the Gaussian, to second order around the mode.

    Maximising it over a hyperparameter is a step of EM. It serves where MacKay's formulas do not.
    """
    at_mode = np.sum(model.likelihood.log_prob(outputs, y)) + model.log_prior(mode)
    of_data = np.sum(likelihood_curvature(model.likelihood, outputs, y) * covariances)
    return at_mode - 0.5 * (of_data + np.sum(prior_curvature(model, mode) * variances))
