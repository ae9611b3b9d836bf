"""A whole fit of ours, beside as many steps of PyTorch, jitted JAX and the bare matrix products.

    pip install -e ".[peers]"
    python benchmarks/training.py --threads 1

A step draws its noise, takes the gradient and applies Adam. All the contenders take turns within
one run, and each figure is the median over the rounds, for one step. Before any timing, each
peer's gradient is checked against ours, on the same parameters and noise.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--rounds", type=int, default=7)
ARGS = parser.parse_args()
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = str(ARGS.threads)
if hasattr(os, "sched_setaffinity"):  # JAX has no setting for its threads
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: ARGS.threads])

import jax
import jax.numpy as jnp
import numpy as np
import torch

import bnn_teach as bt
from bnn_teach._fits.fast import TwinGenerator

torch.set_num_threads(ARGS.threads)
jax.config.update("jax_enable_x64", True)
NOISE_SD, LEARNING_RATE = 0.3, 1e-3


@dataclass
class Work:
    name: str
    layers: tuple[int, ...]
    rows: int
    dtype: type
    samples: int
    tunes_prior: bool
    steps: int

    def __post_init__(self) -> None:
        rng, self.classes = np.random.default_rng(0), self.layers[-1] > 1
        self.x = rng.random((self.rows, self.layers[0])).astype(self.dtype)
        self.y = rng.integers(self.layers[-1], size=self.rows) if self.classes else self.x[:, 0]
        self.activation = "relu" if self.classes else "tanh"
        self.model = bt.BNN(
            self.layers,
            activation=self.activation,
            likelihood=bt.Categorical() if self.classes else bt.Gaussian(NOISE_SD),
            prior_sd=1.0,
        )
        self.means = [
            (p.sd * rng.normal(size=p.sd.shape)).astype(self.dtype) for p in self.model.prior
        ]
        self.log_variances = [
            np.full(() if self.tunes_prior else p.mean.shape, p.log_variance, self.dtype)
            for p in self.model.prior
        ]
        self.noise_shapes = [(self.samples, self.rows, width) for width in self.layers[1:]]

    def objective(self, xp, nn, means, log_variances, x, y, noise):
        """The peers' objective, with the same savings as ours: no column of ones, one product
        for all samples in the first layer, and no second product where a variance is shared."""
        h, kl = x, 0.0
        for index, (mean, log_variance) in enumerate(zip(means, log_variances, strict=True)):
            if index:
                h = nn.relu(h) if self.classes else xp.tanh(h)
            variance, fan_in = xp.exp(log_variance), self.layers[index]
            if self.tunes_prior:
                spread = variance * ((h * h).sum(-1)[..., None] + 1)
            else:
                spread = (h * h) @ variance[:-1] + variance[-1]
                terms = fan_in * (variance + mean * mean) - log_variance
                kl = kl + 0.5 * terms.sum()
            h = h @ mean[:-1] + mean[-1] + xp.sqrt(spread) * noise[index]
        if self.classes:
            log_likelihood = (nn.log_softmax(h, -1) * y).sum(-1)
        else:
            log_likelihood = -0.5 * ((h[..., 0] - y) / NOISE_SD) ** 2
        if self.tunes_prior:  # its gradient is Eq 7
            return nn.logsumexp(log_likelihood, 0).sum()
        return log_likelihood.sum() / self.samples - kl

    @property
    def targets(self) -> np.ndarray:
        return np.eye(self.layers[-1], dtype=self.dtype)[self.y] if self.classes else self.y

    def check(self, gradient_at: Callable) -> None:
        rng = TwinGenerator(np.random.PCG64(1))
        theirs = gradient_at([rng.standard_normal(s, self.dtype) for s in self.noise_shapes])
        options = {"samples": self.samples, "seed": 1, "fast": True}
        if self.tunes_prior:
            model = bt.BNN(**vars(self.model) | {"prior_mean": self.means})
            options |= {"estimator": "lrt_pointwise", "warn": False}
            ours = bt.evidence_gradient(model, self.x, self.y, **options)
        else:
            q = list(map(bt.MeanField, self.means, self.log_variances))
            ours = bt.elbo_gradient(self.model, q, self.x, self.y, **options)
        for a, b in zip(sum(ours.gradient.values(), ()), theirs, strict=True):
            gap = np.linalg.norm(a - np.asarray(b)) / np.linalg.norm(a)
            if not gap < 1e-3:
                raise SystemExit(f"{self.name}: a peer's gradient differs from ours by {gap:.1e}")


def ours(work: Work) -> Callable:
    """A whole call, with its checks, KL warm-up, history and final warnings."""
    options = {"steps": work.steps, "samples": work.samples, "learning_rate": LEARNING_RATE}
    options |= {"fast": True, "progress": False}
    if work.tunes_prior:
        return partial(
            bt.fit_prior, work.model, work.x, work.y, estimator="lrt_pointwise", **options
        )
    return partial(bt.fit_vi, work.model, work.x, work.y, initial_sd=1, **options)


def repeated(step: Callable, count: int) -> Callable:
    def run() -> None:
        for _ in range(count):
            step()

    return run


def pytorch(work: Work, fused: bool) -> Callable:
    parameters = [torch.tensor(a, requires_grad=True) for a in work.means + work.log_variances]
    x, y, depth = torch.tensor(work.x), torch.tensor(work.targets), len(work.means)
    adam = torch.optim.Adam(parameters, lr=LEARNING_RATE, betas=(0.9, 0.99), fused=fused)

    def objective(noise: list) -> torch.Tensor:
        return work.objective(torch, torch, parameters[:depth], parameters[depth:], x, y, noise)

    def step() -> None:
        adam.zero_grad()
        (-objective([torch.randn(s, dtype=x.dtype) for s in work.noise_shapes])).backward()
        adam.step()

    work.check(
        lambda noise: torch.autograd.grad(objective(list(map(torch.tensor, noise))), parameters)
    )
    return step


def jitted_jax(work: Work) -> tuple[Callable, float]:
    depth, x, y = len(work.means), jnp.array(work.x), jnp.array(work.targets)
    start = [jnp.array(a) for a in work.means + work.log_variances]
    gradient = jax.grad(
        lambda p, x, y, e: work.objective(jnp, jax.nn, p[:depth], p[depth:], x, y, e)
    )

    @jax.jit
    def update(values, first, second, count, x, y):
        keys = jax.random.split(jax.random.key(count), depth)
        noise = [
            jax.random.normal(k, s, x.dtype) for k, s in zip(keys, work.noise_shapes, strict=True)
        ]
        g = gradient(values, x, y, noise)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, g)
        second = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, second, g)
        rate = (LEARNING_RATE * jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)).astype(x.dtype)
        values = jax.tree.map(
            lambda p, m, v: p + rate * m / (jnp.sqrt(v) + 1e-8), values, first, second
        )
        return values, first, second, count + 1

    work.check(lambda noise: gradient(start, x, y, noise))
    state = [start, [0 * a for a in start], [0 * a for a in start], jnp.array(1)]

    def step() -> None:
        state[:] = jax.block_until_ready(update(*state, x, y))

    began = time.perf_counter()
    step()
    return step, time.perf_counter() - began


def bare_products(work: Work) -> Callable:
    """Only the matrix products that no implementation can avoid."""
    pairs = []
    for index, mean in enumerate(work.means):
        rows, w = work.rows * (work.samples if index else 1), mean[:-1].copy()
        h, g = np.ones((rows, w.shape[0]), work.dtype), np.ones((rows, w.shape[1]), work.dtype)
        pairs += ([(h, w), (h.T, g)] + [(g, w.T)] * bool(index)) * (1 if work.tunes_prior else 2)
    return lambda: [a @ b for a, b in pairs]


def main() -> None:
    warnings.simplefilter("ignore")  # the data is noise
    digits = (784, 400, 400, 10)
    for work in [
        Work("ELBO, 1-50-50-1, N = 100, float64", (1, 50, 50, 1), 100, np.float64, 1, False, 2000),
        Work("ELBO, 1-50-50-1, N = 100, float32", (1, 50, 50, 1), 100, np.float32, 1, False, 2000),
        Work("ELBO, 784-400-400-10, B = 200, float32", digits, 200, np.float32, 1, False, 200),
        Work("fit_prior, the same, S = 5", digits, 200, np.float32, 5, True, 200),
    ]:
        jax_step, compile_seconds = jitted_jax(work)
        steps = {
            "PyTorch": pytorch(work, fused=False),
            "PyTorch, fused Adam": pytorch(work, fused=True),
            "JAX": jax_step,
            "products": bare_products(work),
        }
        runs = {"bnn_teach": ours(work)} | {k: repeated(v, work.steps) for k, v in steps.items()}
        rounds = []
        for _ in range(ARGS.rounds):
            rounds.append([])
            for run in runs.values():
                began = time.perf_counter()
                run()
                rounds[-1].append(1000 * (time.perf_counter() - began) / work.steps)
        times = np.array(rounds)
        print(f"\n{work.name}; {ARGS.threads} thread(s); JAX compiled in {compile_seconds:.1f} s")
        for name, ms, ratio in zip(
            runs, np.median(times, 0), np.median(times / times[:, :1], 0), strict=True
        ):
            print(f"  {name:20} {ms:7.2f} ms  {ratio:5.2f} times ours", flush=True)


if __name__ == "__main__":
    main()
