"""Do our HMC and our ELBO agree with NumPyro's, on a small network?

    pip install -e ".[peers]"
    python benchmarks/numpyro_agreement.py

The network is written out again in NumPyro, sharing no code with ours. Differences are given in
Monte Carlo standard errors, and the script fails if one exceeds four.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from numpyro.infer import MCMC, NUTS, Trace_ELBO

import bnn_teach as bt

numpyro.enable_x64()
WIDTH, PRIOR_SD, NOISE_SD = 8, 2.0, 0.3
GRID = np.linspace(-3, 3, 13)


def network(first, second, x):
    hidden = jnp.tanh(x[:, None] * first[..., :1, :] + first[..., 1:, :])
    return (hidden @ second[..., :-1, :] + second[..., -1:, :])[..., 0]


def their_model(x, y, width=WIDTH):
    first = numpyro.sample("w0", dist.Normal(jnp.zeros((2, width)), PRIOR_SD).to_event(2))
    sd = PRIOR_SD / width**0.5
    second = numpyro.sample("w1", dist.Normal(jnp.zeros((width + 1, 1)), sd).to_event(2))
    numpyro.sample("y", dist.Normal(network(first, second, x), NOISE_SD).to_event(1), obs=y)


def nuts_curves(x, y, grid, width, warmup, draws):
    """(chains, draws, inputs)."""
    nuts = MCMC(
        NUTS(their_model, target_accept_prob=0.9),
        num_warmup=warmup,
        num_samples=draws,
        num_chains=4,
        chain_method="vectorized",
        progress_bar=False,
    )
    nuts.run(jax.random.key(0), x, y, width)
    found = nuts.get_samples(group_by_chain=True)
    return np.asarray(network(found["w0"], found["w1"], grid))


def mean_and_error(values):
    """Of (chains, draws, Q)."""
    return values.mean((0, 1)), values.std((0, 1)) / np.sqrt(effective_sample_size(values))


def compare_samplers(model, x, y) -> float:
    fit = bt.fit_hmc(model, x, y, draws=1500, warmup=500, fast=True, progress=False)
    ours = np.stack(
        [model.forward([w[:, c] for w in fit.weights], GRID[:, None])[..., 0] for c in range(4)]
    )
    theirs = nuts_curves(x, y, GRID, WIDTH, 500, 1500)
    print(f"Our HMC: {fit.diagnostics}. NUTS: R-hat {split_gelman_rubin(theirs).max():.3f}.")
    print(
        f"Our outputs by NumPyro's diagnostics: R-hat {split_gelman_rubin(ours).max():.3f}, "
        f"ESS {effective_sample_size(ours).min():.0f}."
    )
    worst, centre = 0.0, theirs.mean((0, 1))
    for name, statistic in {"mean": lambda f: f, "variance": lambda f: (f - centre) ** 2}.items():
        (a, a_error), (b, b_error) = (mean_and_error(statistic(f)) for f in (ours, theirs))
        z = np.abs(a - b) / np.hypot(a_error, b_error)
        print(
            f"Predictive {name} at {len(GRID)} inputs: apart by at most {np.abs(a - b).max():.3f}, "
            f"and by at most {z.max():.1f} standard errors."
        )
        worst = max(worst, z.max())
    return worst


def compare_elbos(model, x, y) -> float:
    fit = bt.fit_vi(model, x, y, progress=False)

    def guide(x, y):
        for index, layer in enumerate(fit.posterior):
            numpyro.sample(f"w{index}", dist.Normal(layer.mean, layer.sd).to_event(2))

    loss = jax.jit(
        lambda key: Trace_ELBO(num_particles=5000).loss(key, {}, their_model, guide, x, y)
    )
    ours = np.array([fit.elbo(samples=5000, seed=seed) for seed in range(20)])
    theirs = np.array([-loss(jax.random.key(seed)) for seed in range(20)])
    errors = [values.std(ddof=1) / np.sqrt(20) for values in (ours, theirs)]
    print(
        f"ELBO: ours {ours.mean():.3f} ± {errors[0]:.3f}, "
        f"NumPyro's {theirs.mean():.3f} ± {errors[1]:.3f}."
    )
    return abs(ours.mean() - theirs.mean()) / np.hypot(*errors)


def main() -> None:
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-2, -1, 10), rng.uniform(1, 2, 10)])
    y = np.sin(2 * x) + NOISE_SD * rng.normal(size=20)
    model = bt.BNN((1, WIDTH, 1), likelihood=bt.Gaussian(NOISE_SD), prior_sd=PRIOR_SD)
    if max(compare_samplers(model, x, y), compare_elbos(model, x, y)) > 4:
        raise SystemExit("They disagree.")


if __name__ == "__main__":
    main()
