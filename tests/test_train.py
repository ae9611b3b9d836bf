import autograd.numpy as np
import pytest
from autograd import value_and_grad
from autograd.misc import flatten as traced_flatten
from numpy.random import default_rng
from pytest import approx

import bnn_teach as bt
from bnn_teach import adam, elbo
from bnn_teach.gaussian import Layerwise
from bnn_teach.network import lrt_noise
from bnn_teach.train import ascend, flatten


def test_adam_follows_the_published_update():
    rng = default_rng(0)
    values = ours = rng.normal(size=11)
    first, second, averages = 0, 0, (0, 0)
    for step in range(1, 6):
        g = rng.normal(size=11)
        ours, averages = adam.adam_step(ours, g, averages, step, 0.1)
        first, second = 0.9 * first + 0.1 * g, 0.99 * second + 0.01 * g**2
        values = values + 0.1 * first / (1 - 0.9**step) / np.sqrt(second / (1 - 0.99**step))
    assert ours == approx(values)


@pytest.mark.parametrize(
    "nest",
    [np.zeros(3), 0.0, [np.zeros((2, 2)), np.zeros(())], {"b": [np.zeros(2)], "a": (0.0, 1.0)}],
    ids=["array", "number", "list", "dict"],
)
def test_it_climbs_a_noisy_hill_from_any_nest_of_arrays(nest):
    def hill(parameters, rng):
        return -np.sum((traced_flatten(parameters)[0] - 3 + 0.1 * rng.normal()) ** 2)

    steps = list(ascend(hill, nest, 400, 0.1, default_rng(0)))
    assert len(steps) == 400 and steps[0][0] < steps[-1][0]
    assert flatten(steps[-1][1]) == approx(3, abs=0.05)


def test_a_loop_written_out_by_a_student_is_the_fit(line):
    model = bt.BNN((1, 4, 1), likelihood=bt.Gaussian(0.5), prior_sd=1.0)
    x, y = line.x[:, None], line.y
    options = {"learning_rate": 0.02, "samples": 3, "kl_warmup": 0, "warn": False}
    start = bt.fit_vi(model, x, y, steps=1, **options)
    q = Layerwise(start.posterior)

    def objective(parameters, rng):
        return elbo.elbo(q.at(parameters), model, x, y, lrt_noise(model, len(y), 3, rng))

    values = [value for value, _ in ascend(objective, q.parameters(), 30, 0.02, default_rng(1))]
    fit = bt.fit_vi(model, x, y, steps=30, start=start, seed=1, **options)
    assert fit.history["objective"] == approx(values, rel=1e-12)


def test_warm_up_scales_the_gradient_and_leaves_the_bound():
    assert value_and_grad(lambda t: elbo.weighted(t**2, 0.25))(3.0) == approx((9, 1.5))
    assert list(elbo.kl_weights(4, 0.5)) == approx([1 / 3, 2 / 3, 1, 1])
    assert list(elbo.kl_weights(2, 0)) == [1, 1]
