"""Likelihoods, activations and priors of the user's own, and the built-in ones beside them."""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import autograd.numpy as np
import numpy
import pytest
from pytest import approx
from scipy import optimize, special, stats

import bnn_teach as bt


class Logistic(bt.Likelihood):
    support, learnable = "real", ("scale",)

    def __init__(self, scale=0.3):
        self.scale = scale

    def log_prob(self, outputs, y):
        z = (y - outputs[..., 0]) / self.scale
        return -z - 2 * np.logaddexp(0, -z) - np.log(self.scale)

    def mean(self, outputs):
        return outputs[..., 0]

    def variance(self, outputs):
        return np.full(outputs.shape[:-1], (math.pi * self.scale) ** 2 / 3)

    def cdf(self, outputs, y):
        return special.expit((y - outputs[..., 0]) / self.scale)


class LogisticPrior:
    scale = math.sqrt(3) / math.pi

    def log_prob(self, z):
        return -z / self.scale - 2 * np.logaddexp(0, -z / self.scale) - np.log(self.scale)

    def quantile(self, u):
        return self.scale * special.logit(u)


class Bare(bt.Likelihood):
    def log_prob(self, outputs, y):
        return -np.abs(y - outputs[..., 0]) - np.log(2)


class Cauchy(bt.Gaussian):
    def log_prob(self, outputs, y):
        return -np.log1p(((y - outputs[..., 0]) / self.noise_sd) ** 2) - np.log(
            np.pi * self.noise_sd
        )


# What BNN is given, and scipy's distribution of the noise and of a weight.
LINES = {
    "own likelihood": ({"likelihood": Logistic(0.5)}, stats.logistic(scale=0.5), stats.norm()),
    "StudentT": ({"likelihood": bt.StudentT(0.7, 5)}, stats.t(5, scale=0.7), stats.norm()),
    "own prior": (
        {"prior_family": LogisticPrior()},
        stats.norm(),
        stats.logistic(scale=LogisticPrior.scale),
    ),
    "laplace": ({"prior_family": "laplace"}, stats.norm(), stats.laplace(scale=0.5**0.5)),
    "student_t": ({"prior_family": "student_t"}, stats.norm(), stats.t(4, scale=0.5**0.5)),
}


@pytest.fixture(scope="module", params=LINES)
def grid(request):
    """A line's posterior over its two weights, by quadrature with scipy's densities."""
    (parts, noise, weight), rng = LINES[request.param], numpy.random.default_rng(0)
    x = rng.normal(size=12) + 0.5
    y = 1.2 * x - 0.9 + 0.7 * rng.normal(size=12)
    axis = np.linspace(-4, 4, 321)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)

    def log_joint(w, prior_sd=1.0):
        fit = noise.logpdf(y - w[..., :1] * x - w[..., 1:]).sum(-1)
        return fit + (weight.logpdf(w / prior_sd) - np.log(prior_sd)).sum(-1)

    def log_evidence(prior_sd=1.0):
        return special.logsumexp(log_joint(points, prior_sd)) + 2 * np.log(axis[1] - axis[0])

    mass = special.softmax(log_joint(points))
    return SimpleNamespace(
        data=(bt.BNN((1, 1), prior_sd=1.0, **{"likelihood": bt.Gaussian(1.0)} | parts), x, y),
        log_joint=log_joint,
        log_evidence=log_evidence,
        points=points,
        mean=mass @ points,
        sd=np.sqrt(np.diag(numpy.cov(points.T, aweights=mass, ddof=0))),
    )


def test_map_finds_the_mode(grid):
    mode = optimize.minimize(lambda w: -grid.log_joint(w), grid.mean)
    fit = bt.fit_map(*grid.data, steps=300)
    assert fit.weights[0][:, 0] == approx(mode.x, abs=1e-3)
    assert fit.history["objective"][-1] == approx(-mode.fun)


def test_hmc_meets_the_posterior(grid, assert_unbiased):
    fit = bt.fit_hmc(*grid.data, draws=100, warmup=60, chains=40, leapfrog_steps=4, warn=False)
    z = (fit.weights[0][..., 0] - grid.mean) / grid.sd
    assert_unbiased(z.mean(axis=0), 0)
    assert_unbiased((z**2).mean(axis=0), 1)


@pytest.mark.parametrize("estimator", ["lrt", "reparam", "reinforce"])
def test_the_elbo_and_its_gradient_meet_quadrature(grid, estimator, assert_unbiased):
    def exact(values):
        log_q = stats.norm(values[:2], np.exp(values[2:] / 2)).logpdf(grid.points).sum(1)
        return special.softmax(log_q) @ (grid.log_joint(grid.points) - log_q)

    values, (model, x, y) = np.array([0.6, -0.4, -2.0, -1.5]), grid.data
    q, rows = [bt.MeanField(values[:2, None], values[2:, None])], []
    for seed in range(20):
        e = bt.elbo_gradient(model, q, x, y, estimator=estimator, samples=500, seed=seed)
        rows.append([e.objective, *e.gradient["mean"][0].flat, *e.gradient["log_variance"][0].flat])
    assert_unbiased(rows, [exact(values), *optimize.approx_fprime(values, exact, 1e-6)])


@pytest.mark.parametrize("proposal", ["prior", "repaired"])
@pytest.mark.parametrize("estimator", ["score", "reparam"])
def test_snis_meets_the_evidence_and_its_gradient(grid, estimator, proposal, assert_unbiased):
    options = {"estimator": estimator, "proposal": proposal, "learn": "prior_sd", "samples": 10_000}
    options["proposal_steps"] = 15 if proposal == "repaired" else None
    estimates = [bt.evidence_gradient(*grid.data, **options, seed=seed) for seed in range(12)]
    slope = (grid.log_evidence(np.exp(1e-4 / 2)) - grid.log_evidence()) / 1e-4
    rows = [[e.objective, *e.gradient["prior_log_variance"]] for e in estimates]
    assert_unbiased(rows, [grid.log_evidence(), slope])


def test_laplace_takes_the_true_curvature_of_a_likelihood_with_no_fisher():
    x, y = np.array([-1.0, 0, 0.5, 2]), np.array([-0.8, 0.3, 0.4, 2.5])
    fit = bt.fit_laplace(bt.BNN((1, 1), likelihood=Logistic(0.5), prior_sd=1.0), x, y, steps=50)
    design = bt.linear.design(x)
    curvature = 2 * stats.logistic.pdf((y - design @ fit.mean) / 0.5) / 0.5**2
    assert fit.precision == approx(np.eye(2) + design.T * curvature @ design)


def test_laplace_takes_the_fisher_information_of_student_t_at_an_outlier():
    x, y = np.array([-1.0, 0, 0.5, 2, 1]), np.array([-1, 0.1, 0.4, 2.1, -9])
    fit = bt.fit_laplace(
        bt.BNN((1, 1), likelihood=bt.StudentT(0.5, 4), prior_sd=1.0), x, y, steps=50
    )
    design = bt.linear.design(x)
    assert fit.precision == approx(np.eye(2) + design.T @ design * 5 / (7 * 0.5**2))


@pytest.mark.parametrize("fitter, steps", [(bt.fit_vi, 400), (bt.fit_laplace, 100)])
def test_learn_finds_a_likelihoods_own_parameter(fitter, steps):
    rng = numpy.random.default_rng(0)
    x, noise = rng.normal(size=250), rng.logistic(scale=0.2, size=250)
    model = bt.BNN((1, 1), likelihood=Logistic(1.0))
    fit = fitter(model, x, x + noise, learn="scale", steps=steps)
    _, best = stats.logistic.fit(noise)
    assert fit.model.likelihood.scale == approx(best, rel=0.03)
    assert model.likelihood.scale == 1


def test_a_subclass_of_gaussian_is_never_taken_for_one(tmp_path):
    x = np.linspace(-1, 1, 40)
    y = np.where(np.abs(x) > 0.85, -8 * x, x + 0.1 * np.sin(50 * x))
    model = bt.BNN((1, 1), likelihood=Cauchy(0.3))
    fit = bt.fit_vi(model, x, y, learn="noise_sd", steps=400, standardize=True)
    assert np.diff(fit.sample_functions([0, 1], samples=500).mean(axis=0)) == approx(1, abs=0.1)
    assert type(fit.model.likelihood) is Cauchy
    line, scale = fit.predict(x, samples=1), fit.model.likelihood.noise_sd * y.std()
    assert line.log_prob(y) == approx(stats.cauchy(line.outputs[0, :, 0], scale).logpdf(y))
    with pytest.raises(ValueError, match="Cauchy to define `cdf`.*inherited one"):
        line.interval()
    with pytest.raises(ValueError, match="Cauchy to define `mean`.*inherited one"):
        _ = line.mean
    fit.save(tmp_path / "fit")
    assert bt.load(tmp_path / "fit", likelihood=Cauchy()).elbo() == fit.elbo()


PARTS = {
    "own likelihood": {"likelihood": Logistic()},
    "own activation": {"activation": np.sin},
    "own prior": {"prior_family": LogisticPrior()},
    "StudentT": {"likelihood": bt.StudentT(0.5)},
    "Heteroscedastic": {"likelihood": bt.Heteroscedastic()},
    "student_t": {"prior_family": "student_t"},
}


@pytest.mark.parametrize("name", PARTS)
def test_every_part_fits_scores_and_loads_in_the_users_units(name, quick_fit, tmp_path):
    model = bt.BNN((1, 3, 1 + (name == "Heteroscedastic")), **PARTS[name])
    x, options = np.linspace(-2, 2, 15), {"standardize": True, "warn": False}
    if quick_fit.func is bt.fit_prior:
        options["estimator"] = "reparam"
    small, large = (quick_fit(model, x, y, **options) for y in (np.sin(x), 50 + 20 * np.sin(x)))
    one, other = small.predict(x), large.predict(x)
    assert other.mean == approx(50 + 20 * one.mean)
    assert other.sd == approx(20 * one.sd)
    assert other.log_prob(50 + 0 * x) == approx(one.log_prob(0 * x) - np.log(20))
    assert other.cdf(other.interval(0.9)[1]) == approx(0.95, abs=1e-6)
    assert bt.metrics.coverage(other, 50 + 20 * x) == bt.metrics.coverage(one, x)
    large.save(tmp_path / "fit")
    back = bt.load(tmp_path / "fit", **(PARTS[name] if name.startswith("own") else {}))
    assert np.array_equal(back.predict(x).log_prob(x), other.log_prob(x))


def test_log_prob_alone_fits_and_scores_and_the_rest_is_asked_for_by_name():
    x, model = np.linspace(-1, 1, 9), bt.BNN((1, 1), likelihood=Bare())
    fit = bt.fit_map(model, x, x, steps=20)
    line = fit.sample_functions(x, samples=1)[0]
    prediction = fit.predict(x)
    assert bt.metrics.log_likelihood(prediction, x) == approx(stats.laplace.logpdf(x - line).mean())
    for name, call in {
        "mean": lambda: prediction.mean,
        "variance": lambda: prediction.aleatoric_sd,
        "cdf": prediction.interval,
        "support": lambda: bt.fit_map(model, x, x, standardize=True),
        "fisher": lambda: bt.fit_laplace(model, x, x, steps=5),
    }.items():
        with pytest.raises(ValueError, match=f"Bare to define `{name}`"):
            call()


def test_a_likelihood_with_probs_predicts_classes():
    class Twice(bt.Likelihood):
        log_prob, probs = bt.Bernoulli.log_prob, bt.Bernoulli.probs

    x = np.linspace(-2, 2, 20)
    own, built_in = (
        bt.fit_vi(bt.BNN((1, 1), likelihood=likelihood), x, x > 0, steps=20, standardize=True)
        for likelihood in (Twice(), bt.Bernoulli())
    )
    assert own.predict(x).probs == approx(built_in.predict(x).probs)


def likelihood_of(function):
    return {"likelihood": type("Mine", (bt.Likelihood,), {"log_prob": staticmethod(function)})()}


@pytest.mark.parametrize(
    "parts, message",
    [
        (likelihood_of(lambda f, y: -((y - f) ** 2)), r"return \(..., N\)"),
        (likelihood_of(lambda f, y: -np.sum((y - f[..., 0]) ** 2)), "do not sum over the points"),
        (likelihood_of(lambda f, y: -((y - f[:, 0]) ** 2)), r"outputs\[..., 0\]"),
        (likelihood_of(lambda f, y: stats.t.logpdf(y - f[..., 0], 3)), "autograd.numpy"),
        ({"likelihood": bt.Likelihood()}, "must define `log_prob"),
        ({"likelihood": Logistic}, "with the brackets"),
        ({"activation": math.sin}, "must work on each element"),
        ({"activation": np.sign}, "gradient of zero"),
        ({"prior_family": LogisticPrior}, "such as MyPrior"),
        ({"prior_family": "cauchy"}, "'gaussian', 'laplace', 'student_t'"),
    ],
)
def test_a_slip_in_a_part_is_named_before_the_fit(parts, message):
    with pytest.raises(ValueError, match=message):
        bt.fit_vi(bt.BNN((1, 2, 1), **parts), np.arange(5.0), np.arange(5.0), steps=1)


def test_a_prior_family_with_another_sd_is_pointed_out():
    family = SimpleNamespace(log_prob=lambda z: -np.abs(z) - np.log(2))
    with pytest.warns(UserWarning, match="integrates to 1, with mean -?0.00 and sd 1.41"):
        bt.fit_map(bt.BNN((1, 1), prior_family=family), [0, 1], [0, 1], steps=1)


def test_load_asks_for_each_part_and_refuses_another(tmp_path):
    @dataclass(frozen=True)
    class Other(bt.Likelihood):
        scale: float = 0.3
        log_prob = Bare.log_prob

    path, x = tmp_path / "fit", np.linspace(-1, 1, 9)
    model = bt.BNN((1, 2, 1), likelihood=Logistic(), activation=np.sin)
    fit = bt.fit_vi(model, x, x, steps=9, learn="scale", warn=False)
    fit.save(path)
    right = {"likelihood": Logistic(5.0), "activation": np.sin}
    assert bt.load(path, **right).model.likelihood.scale == fit.model.likelihood.scale
    for changes, message in [
        ({"likelihood": None}, r"load\(path, likelihood=Logistic\(\)\)"),
        ({"activation": None}, r"load\(path, activation=sin\)"),
        ({"activation": np.cos}, "another activation, called sin"),
        ({"likelihood": Other()}, "another likelihood, called Logistic"),
        ({"prior_family": LogisticPrior()}, "no prior_family of your own"),
    ]:
        with pytest.raises(ValueError, match=message):
            bt.load(path, **right | changes)


class SummedPoisson(bt.Likelihood):
    """Its cdf is right on 0, 1, 2, ..., and knows of nothing else."""

    support, log_prob = "counts", bt.Poisson.log_prob

    def cdf(self, outputs, y):
        assert np.all((y >= 0) & (y == np.round(y)) & (y < 1000))
        counts = np.arange(y.max() + 1)
        return np.sum(stats.poisson.pmf(counts, np.exp(outputs)) * (counts <= y[:, None]), axis=-1)


class Exponential(bt.Likelihood):
    support = "positive"

    def log_prob(self, outputs, y):
        return -outputs[..., 0] - y * np.exp(-outputs[..., 0])

    def cdf(self, outputs, y):
        return 1 - np.exp(-y * np.exp(-outputs[..., 0]))


def test_a_cdf_is_asked_only_about_targets_that_its_likelihood_can_take():
    x = np.linspace(-2, 1, 2000)
    y = numpy.random.default_rng(0).poisson(np.exp(x))
    own, built_in, waiting = (
        bt.from_samples(bt.BNN((1, 1), likelihood=likelihood), [[[[1.0], [0.0]]]]).predict(x)
        for likelihood in (SummedPoisson(), bt.Poisson(), Exponential())
    )
    error = bt.metrics.calibration_error(own, y)
    assert error == approx(bt.metrics.calibration_error(built_in, y)) and error < 0.02
    assert own.cdf(y - 1.5) == approx(stats.poisson.cdf(y - 1.5, np.exp(x)))
    assert np.array_equal(own.interval(), stats.poisson.interval(0.95, np.exp(x)))
    assert waiting.cdf(x) == approx(stats.expon.cdf(x, scale=np.exp(x)))
    bt.fit_map(bt.BNN((1, 1), likelihood=SummedPoisson()), x[::20], y[::20], steps=100)


class Censored(Logistic):
    """An instrument that reads no higher than its range."""

    def __init__(self, readable=(-50.0, 5.0)):
        self.scale, self.readable = 0.3, readable

    def log_prob(self, outputs, y):
        beyond = -np.logaddexp(0, (self.readable[1] - outputs[..., 0]) / self.scale)
        return np.where(y >= self.readable[1], beyond, super().log_prob(outputs, y))


class Shifted(Logistic):
    def mean(self, outputs):
        return outputs[..., 0] + 1


@pytest.mark.parametrize(
    "fitted, given, detail",
    [
        (Censored(), Logistic(), "log_prob"),
        (Logistic(), Censored(), "log_prob"),
        (Censored(), Censored((-50.0, 5.01)), "log_prob|readable"),
        (Censored(), Censored((-60.0, 5.0)), "readable"),
        (Logistic(), Shifted(), "mean"),
    ],
)
def test_load_refuses_a_likelihood_that_agrees_only_in_part(fitted, given, detail, tmp_path):
    x = np.linspace(0, 5, 9)
    fit = bt.fit_map(bt.BNN((1, 1), likelihood=fitted), x, x, steps=5, warn=False)
    fit.save(tmp_path / "fit")
    with pytest.raises(ValueError, match=f"another likelihood.*differs in `({detail})`"):
        bt.load(tmp_path / "fit", likelihood=given)
    again = bt.load(tmp_path / "fit", likelihood=type(fitted)())
    assert np.array_equal(again.predict(x).log_prob(x), fit.predict(x).log_prob(x))
