"""Lecture 15's cells, made quick enough to be run a thousand times, and the small problems."""

from types import SimpleNamespace

import numpy as np
from numpy.random import default_rng
from scipy import special

import bnn_teach as bt
from benchmarks.lecture_cells import method_cells
from bnn_teach._files import shipped_notebooks


def lecture() -> dict:
    return method_cells(shipped_notebooks() / "lectures" / "15_methods_that_scale.ipynb")


def backpropagated(problem, w, rng):
    """The lecture's `data_gradient`, by hand, for one hidden layer. A test holds the two equal."""
    model, x, y, batch_size, _ = problem
    rows = rng.integers(len(y), size=batch_size) if batch_size < len(y) else slice(None)
    inputs, hidden, outputs = model.layers
    cut, scale, x, y = (inputs + 1) * hidden, len(y) / len(y[rows]), x[rows], y[rows]
    first, last = w[:cut].reshape(-1, hidden), w[cut:].reshape(-1, outputs)
    z = x @ first[:-1] + first[-1]
    h = np.maximum(z, 0) if model.activation == "relu" else np.tanh(z)
    f = h @ last[:-1] + last[-1]
    if isinstance(model.likelihood, bt.Gaussian):
        pull = (y[:, None] - f) / model.likelihood.noise_sd**2
    elif outputs == 1:
        pull = y[:, None] - special.expit(f)
    else:
        pull = np.eye(outputs)[y] - special.softmax(f, axis=1)
    pull = scale * pull
    back = pull @ last[:-1].T * (z > 0 if model.activation == "relu" else 1 - h**2)
    return np.concatenate([x.T @ back, back.sum(axis=0), h.T @ pull, pull.sum(axis=0)], axis=None)


def quick_lecture() -> SimpleNamespace:
    """`trained` collects the log joint that each call of `train` reached."""
    names = lecture() | {"trained": []}
    train, known = names["train"], {}

    def remembered(problem, rate, rng, gradient=backpropagated, prior_mean=0.0):
        """Several methods start from the same trained network."""
        is_plain = gradient is backpropagated and np.ndim(prior_mean) == 0
        precision = cells.prior_precision(problem.model)
        key = str([rng.bit_generator.state, rate, problem.steps, precision[0], problem.x.sum()])
        if not is_plain or key not in known:
            found = train(problem, rate, rng, gradient, prior_mean), rng.bit_generator.state
            known[key if is_plain else None] = found
        w, rng.bit_generator.state = known[key if is_plain else None]
        penalty = np.sum(precision * (w - prior_mean) ** 2) / 2
        cells.trained.append(log_likelihoods(cells.as_fit(problem.model, [w]), problem) - penalty)
        return w

    train.__globals__.update(np=np, data_gradient=backpropagated, train=remembered)
    cells = SimpleNamespace(**names)
    return cells


def log_likelihoods(fit, problem) -> float:
    """Of the training rows, averaged over the fit's networks."""
    outputs = fit.sample_functions(problem.x, samples=min(len(fit.weights[0]), 100))
    outputs = outputs if outputs.ndim == 3 else outputs[..., None]
    return problem.model.likelihood.log_prob(outputs, problem.y).sum(axis=1).mean()


def regression(seed: int, count: int = 20):
    rng = default_rng(seed)
    inputs = rng.uniform(1, 2, (count, 1)) * (-1) ** np.arange(count)[:, None]
    targets = np.sin(2 * inputs[:, 0]) + 0.3 * rng.standard_normal(count)
    model = bt.BNN((1, 8, 1), prior_sd=2.0, likelihood=bt.Gaussian(0.3))
    return (model, inputs, targets), np.linspace(-3, 3, 61)[:, None]


def classification(seed: int, count: int = 40):
    rng, labels = default_rng(seed), np.arange(count) % 2
    angle = rng.uniform(0, np.pi, count)
    arcs = (1 - 2 * labels[:, None]) * np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
    model = bt.BNN((2, 8, 1), prior_sd=4.0, likelihood=bt.Bernoulli())
    grid = np.reshape(np.meshgrid(*2 * [np.linspace(-3, 3, 15)]), (2, -1)).T
    return (model, arcs + 0.15 * rng.standard_normal((count, 2)), labels), grid


def reference(data, seed: int = 0):
    for draws in (300, 1200, 4800):
        options = dict(chains=12, warmup=draws // 3, draws=draws, leapfrog_steps=48, warn=False)
        fit = bt.fit_hmc(*data, seed=seed, fast=True, progress=False, **options)
        if fit.diagnostics.mixed:
            return fit
    raise RuntimeError(f"HMC is no reference here: {fit.diagnostics}")


def distance(hmc, pred) -> float:
    if hasattr(hmc, "probs"):
        ratio = hmc.probs / np.maximum(pred.probs, 1e-12)
        return np.mean(np.sum(hmc.probs * np.log(ratio), axis=1))
    squares = hmc.sd**2 + (pred.mean - hmc.mean) ** 2
    return np.mean(np.log(pred.sd / hmc.sd) + squares / (2 * pred.sd**2) - 0.5)
