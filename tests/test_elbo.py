import autograd.numpy as np
import pytest
from autograd import value_and_grad
from pytest import approx
from scipy import optimize

import bnn_teach as bt
from bnn_teach import linear

Q = bt.MeanField(np.array([[0.6], [-0.2], [0.1]]), np.log([[0.04], [0.09], [0.02]]))
LEARN = ("prior_mean", "prior_sd", "noise_sd")


def flat(result):
    parts = [v if isinstance(v, tuple) else (v,) for v in result.gradient.values()]
    return np.hstack([result.objective, *(np.ravel(a) for part in parts for a in part)])


def estimates(data, q=(Q,), repeats=300, **options):
    model, x, y = data
    rng = np.random.default_rng(0)
    return np.array(
        [flat(bt.elbo_gradient(model, q, x, y, seed=rng, **options)) for _ in range(repeats)]
    )


def exact_elbo_and_gradient(plane):
    def bound(v):
        q = linear.Normal(v[:3], np.diag(np.exp(v[3:6])))
        prior = linear.Normal(v[6:9], np.exp(v[9]) * np.eye(3))
        return linear.elbo(q, plane.design, plane.y, prior=prior, noise_sd=np.exp(v[10] / 2))

    at = np.concatenate([Q.mean[:, 0], Q.log_variance[:, 0], [0, 0, 0], np.log([1.125, 0.25])])
    return np.hstack(value_and_grad(bound)(at))


@pytest.mark.parametrize("batch_size", [None, 7])
@pytest.mark.parametrize(
    "options",
    [
        {"estimator": "lrt", "samples": 20},
        {"estimator": "lrt", "samples": 20, "kl": "sampled"},
        {"estimator": "reparam", "samples": 50},
        {"estimator": "reparam", "samples": 50, "kl": "sampled"},
        {"estimator": "reinforce", "samples": 2000, "baseline": False},
        {"estimator": "reinforce", "samples": 200},
        {"estimator": "reinforce", "samples": 2},
        {"estimator": "reinforce", "samples": 200, "kl": "exact"},
    ],
    ids=str,
)
def test_every_estimator_is_unbiased(plane, assert_unbiased, options, batch_size):
    found = estimates(plane.data, learn=LEARN, batch_size=batch_size, **options)
    assert_unbiased(found, exact_elbo_and_gradient(plane))


def test_reinforce_without_a_baseline_is_the_lectures_formula(plane):
    noise = np.random.default_rng(5).standard_normal(3)
    w = Q.mean[:, 0] + Q.sd[:, 0] * noise
    log_joint = plane.exact["prior"].log_prob(w) + linear.isotropic(30, sd=0.5).log_prob(
        plane.y - plane.design @ w
    )
    score = np.concatenate([noise / Q.sd[:, 0], (noise**2 - 1) / 2])
    found = bt.elbo_gradient(plane.model, [Q], plane.x, plane.y, estimator="reinforce", seed=5)
    assert flat(found)[1:] == approx(score * (log_joint - 1 - Q.log_prob(w[:, None])))


def test_variance_falls_from_reinforce_to_baseline_to_reparam_to_lrt(plane):
    ladder = [("reinforce", False), ("reinforce", True), ("reparam", False), ("lrt", False)]
    variances = [
        estimates(plane.data, estimator=name, baseline=baseline, samples=8)[:, 1:].var(0).sum()
        for name, baseline in ladder
    ]
    assert variances == sorted(variances, reverse=True)


def test_on_a_network_the_three_estimators_agree(small_task, assert_unbiased):
    rng = np.random.default_rng(1)
    q = [bt.MeanField(0.5 * rng.normal(size=s), np.full(s, -2.0)) for s in small_task[0].shapes]
    reference = estimates(small_task, q, 100, estimator="reparam", samples=100)
    for name in ("lrt", "reinforce"):
        found = estimates(small_task, q, 100, estimator=name, samples=100)
        assert_unbiased(found, reference.mean(0), reference.std(0) / 10)


@pytest.mark.parametrize(
    "options",
    [{}, {"estimator": "reparam"}, {"estimator": "reinforce"}, {"batch_size": 10}],
    ids=str,
)
def test_fit_vi_reaches_the_best_mean_field_posterior(plane, options):
    fit = bt.fit_vi(*plane.data, **options)
    best, (q,) = linear.best_mean_field(plane.posterior), fit.posterior
    found = linear.Normal(q.mean[:, 0], np.diag(q.variance[:, 0]))
    assert linear.kl(found, best) < 0.02 < linear.kl(best, plane.posterior)
    bound = linear.elbo(found, plane.design, plane.y, **plane.exact)
    assert bound < plane.log_evidence
    repeats = [fit.elbo(seed=seed) for seed in range(20)]
    assert np.mean(repeats) == approx(bound, abs=4 * np.std(repeats, ddof=1) / np.sqrt(20))


def test_learning_finds_the_prior_and_noise_with_the_best_bound(plane):
    def best_bound(log_sds):
        model = {
            "prior": linear.isotropic(3, sd=np.exp(log_sds[0])),
            "noise_sd": np.exp(log_sds[1]),
        }
        q = linear.best_mean_field(linear.posterior(plane.design, plane.y, **model))
        return linear.elbo(q, plane.design, plane.y, **model)

    weight_sd, noise_sd = np.exp(optimize.minimize(lambda v: -best_bound(v), [0, 0]).x)
    tuned = bt.fit_vi(*plane.data, learn=("prior_sd", "noise_sd")).model
    assert tuned.prior[0].sd == approx(np.full((3, 1), weight_sd), rel=0.03)
    assert tuned.likelihood.noise_sd == approx(noise_sd, rel=0.03)


def test_a_tight_hyperprior_holds_the_learnt_variances(plane):
    belief = bt.Hyperprior(scale=12.0, variance=1e-3, noise_sd=2.0, variance_for_noise=1e-4)
    tuned = bt.fit_vi(*plane.data, learn=("prior_sd", "noise_sd"), hyperprior=belief, steps=500)
    assert tuned.model.prior[0].variance[0, 0] == approx(12 / 3, rel=0.02)
    assert tuned.model.likelihood.noise_sd == approx(2.0, rel=0.02)


def test_in_a_wide_network_the_defaults_let_variances_reach_the_prior():
    x = np.zeros((4, 900))  # the data says nothing of these weights, so q should equal the prior
    fit = bt.fit_vi(
        bt.BNN((900, 1), prior_sd=1.0, likelihood=bt.Gaussian(1.0)), x, np.ones(4), steps=800
    )
    assert fit.posterior[0].sd[:-1] == approx(fit.model.prior[0].sd[:-1], rel=0.01)


def gaussian_process_mean(x, y, x_new):
    """A squared-exponential GP, tuned by its exact evidence."""

    def kernel(a, b, v):
        return np.exp(v[0] - 0.5 * (a - b.T) ** 2 / np.exp(v[1]))

    def covariance(v):
        return kernel(x, x, v) + np.exp(v[2]) * np.eye(len(x))

    def loss(v):
        return y @ np.linalg.solve(covariance(v), y) + np.linalg.slogdet(covariance(v))[1]

    best = optimize.minimize(loss, [0, -2, -1], method="L-BFGS-B").x
    return kernel(x_new, x, best) @ np.linalg.solve(covariance(best), y)


@pytest.mark.classroom
def test_on_the_motorcycle_data_the_defaults_rival_a_gaussian_process():
    data = bt.datasets.load("mcycle").standardized()
    ours, theirs, inside = [], [], []
    for test in np.array_split(np.random.default_rng(0).permutation(133), 5):
        x, y = np.delete(data.x, test, axis=0), np.delete(data.y, test)
        fit = bt.fit_vi(bt.BNN((1, 16, 1)), x, y, learn=("prior_sd", "noise_sd"), fast=True)
        prediction = fit.predict(data.x[test])
        low, high = prediction.interval(0.95)
        inside.extend((low < data.y[test]) & (data.y[test] < high))
        ours.extend(prediction.mean - data.y[test])
        theirs.extend(gaussian_process_mean(x, y, data.x[test]) - data.y[test])
    ours, theirs = np.sqrt(np.mean(np.square([ours, theirs]), axis=1))
    print(f"RMSE {ours:.3f}, against the GP's {theirs:.3f}; coverage {np.mean(inside):.3f}")
    assert ours < 1.1 * theirs
    assert 0.88 <= np.mean(inside) <= 0.99


def test_a_flat_fit_says_so():
    data = bt.datasets.load("mcycle").standardized()
    with pytest.warns(UserWarning, match="The fit is flat") as caught:
        model = bt.BNN((1, 50, 1), prior_sd=1.0, likelihood=bt.Gaussian(1.0))
        fit = bt.fit_vi(model, data.x, data.y, learn="prior_sd", steps=600)
    assert caught[0].filename == __file__
    assert bt.metrics.rmse(fit.predict(data.x), data.y) > 0.9


@pytest.mark.parametrize(
    "options, message",
    [
        ({"estimator": "score"}, "one of 'lrt', 'reparam', 'reinforce'"),
        ({"family": "full", "estimator": "lrt"}, "LRT needs independent Gaussian weights"),
        ({"baseline": True}, "needs estimator='reinforce'"),
        ({"estimator": "reinforce", "baseline": True, "samples": 1}, "at least 2 samples"),
        ({"learn": ("noise",)}, "Each name in learn"),
        ({"hyperprior": bt.Hyperprior()}, "covers nothing"),
        ({"kl_warmup": 1}, "kl_warmup"),
        ({"steps": 0}, "steps must be"),
        ({"steps": 1e3}, "steps must be"),
        ({"samples": 0}, "samples must be"),
        ({"batch_size": -1}, "batch_size must be"),
        ({"learning_rate": 0}, "learning_rate must be"),
    ],
)
def test_bad_options_are_refused(plane, options, message):
    with pytest.raises(ValueError, match=message):
        bt.fit_vi(*plane.data, **options)


def test_a_q_of_the_wrong_shape_is_refused(plane):
    with pytest.raises(ValueError, match="one MeanField for each layer"):
        bt.elbo_gradient(plane.model, bt.BNN((1, 1)).prior, plane.x, plane.y)
