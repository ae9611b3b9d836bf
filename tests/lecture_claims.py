"""What each notebook's prose says of its own variables.

A claim runs on a copy of the variables, after the last code cell that holds its key.
"""

AT_THE_END = ""

CLAIMS = {
    "01": {
        "def best_fit": """
assert 35 < np.exp(great @ (straight - bent)) < 45
""",
        "bends, slopes, heights =": """
assert 1e4 * low < high and low < np.exp(great @ bent) < np.exp(great @ straight) < high
""",
        "expected =": """
squares = (simulated - simulated.mean()) ** 2
assert abs(squares.mean() - aleatoric - epistemic) < 4 * squares.std() / np.sqrt(len(squares))
""",
    },
    "02": {
        "def sgd": """
assert np.all(np.abs(mean - ridge) < 3 * sd)
""",
    },
    "03": {
        "log_evidence =": """
assert np.isclose(log_evidence, bt.linear.log_evidence(design, y, prior=prior, noise_sd=noise_sd))
""",
        "orings =": """
assert np.allclose(log_likelihood, bt.Bernoulli().log_prob(f[..., None], orings.y).sum(axis=1))
""",
    },
    "04": {
        "model =": """
assert np.allclose([found.mean[:, 0], found.sd[:, 0]], [best.mean, best.sd], atol=0.02)
""",
    },
    "05": {
        "exact, rng =": """
draws = default_rng(1).standard_normal((400, 10, 2))
spread = [np.std([each(lam, draw)[0, 0] for draw in draws]) for each in (reinforce, reparam)]
assert 8 < spread[0] / spread[1] < 16
""",
        "def stochastic_vi": """
assert evidence - exact_elbo(found) < 0.02
""",
    },
    "06": {
        AT_THE_END: """
assert difference < 1e-9 and abs(ours - theirs) < 4 * data_term.std() * np.sqrt(2 / 400)
assert np.allclose(pred.sd**2, pred.epistemic_sd**2 + pred.aleatoric_sd**2)
assert 8.5 < pred.epistemic_sd.min() < pred.epistemic_sd.max() < 15 < 22 < pred.aleatoric_sd[0]
(shared, shared_error, _), (local, local_error, _) = results["reparam"][-1], results["lrt"][-1]
assert shared - 4 * shared_error > 10 * (local + 4 * local_error)
assert idle.sum() > 8 and np.isclose(last.sd[:-1][idle].mean(), precision**-0.5, rtol=0.15)
for each in (fit, laplace):
    gains = (scores(each) - scores(flat))[0]
    assert gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))
assert curves.mean(axis=0).min() < -90 and curves.mean(axis=0).max() > 20
plain = np.array([elbo(q, scaled.x[:, 0], scaled.y, rng) for _ in range(400)])
same_q = [bt.MeanField(mean, 2 * log_sd) for mean, log_sd in q]
fits_data = norm.logpdf(scaled.y, model.forward_lrt(same_q, scaled.x, noise)[..., 0], 0.45)
packages = fits_data.sum(axis=1).mean() - sum(map(kl, same_q, model.prior))
assert abs(plain.mean() - packages) < 4 * plain.std() * np.sqrt(2 / 400)
""",
    },
    "07": {
        "def exact_peak": """
assert np.allclose(found, peak, rtol=0.1)
""",
        "dimensions, rng =": """
assert np.allclose(learnt[0], best[0], rtol=0.15) and np.all(learnt[-1] > 2 * best[-1])
""",
    },
    "08": {
        AT_THE_END: """
error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / 20)
assert np.all(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 4 * error)
assert np.all(np.abs(theirs.mean(axis=0) - pointwise) < 4 * theirs.std(axis=0) / np.sqrt(20))
covered = [bt.metrics.coverage(fit.predict(x_test), y_test) for fit in fits.values()]
assert covered[1] < 0.6 and covered[2] > 0.9 and all(fit.kl() < 0.2 for fit in fits.values())
""",
    },
    "09": {
        AT_THE_END: """
assert abs(exact - log_evidence(*setting)) < 0.03
assert np.allclose(grad(log_evidence)(*setting), theirs, atol=0.05)
assert ess[128][:, 0].mean() < 2 < ess[8][:, 1].mean() < ess[128][:, 1].mean() / 5


def wins(scores):
    gains = np.diff(list(scores.values()), axis=0)
    return list(gains.mean(axis=1) > 2 * stats.sem(gains, axis=1))


assert wins(rescue) == [True, False] and wins(relevance) == wins(transfer) == [True, True]
assert np.ptp(fits["VI, the ELBO's prior"].predict(crash.x).mean) < 0.2
epsilon = default_rng(1).standard_normal((20, 2, 50))
flat, smooth, peak, jagged = (
    log_evidence(np.log([sd, best[1], noise]), crash.x, crash.y, epsilon)
    for sd, noise in [(5, 1), (0.5, 0.5), (5, 0.5), (30, 0.5)]
)
assert max(flat, smooth) < peak - 20 and 1 < peak - jagged < 8
*_, (many_rows, _, _) = tune(*table(100, 12, 0)[:2], (21, 1))
assert many_rows[8:20].max() < 0.5 and many_rows[:8].min() < 0.5 and many_rows.argmax() == 7
for seed in (0, 1):
    *_, (few_rows, _, _) = tune(*table(20, 20, seed)[:2], (29, 1))
    assert few_rows[8:28].max() > 0.5
assert ess_of(400, 0.5, 0) < 5 and ess_of(25, 0.2, 0) < ess_of(25, 0.5, 0) / 2
""",
    },
    "10": {
        "def calibration_error": """
for each in preds.values():
    ours = calibration_error(each.probs, y_test)
    assert np.isclose(ours, bt.metrics.calibration_error(each, y_test))
""",
        "outputs =": """
assert all(part[~right].mean() > 2 * part[right].mean() for part in (aleatoric, epistemic))
assert preds[a].aleatoric_entropy.mean() > 5 * preds[b].aleatoric_entropy.mean()
""",
        "plain_1, plain_3, vi_3 =": """
for first, second in [(a, c), (c, plain_3), (plain_1, plain_3), (vi_3, plain_3)]:
    assert nll_gap(first, second)[0] > 2 * nll_gap(first, second)[1]
assert abs(nll_gap("(c), the prior alone", c)[0]) < 0.01
assert abs(nll_gap(b, plain_3)[0]) < 2 * nll_gap(b, plain_3)[1]
for name, more, nll in [(a, {}, 0.56), (b, learnt, 0.25)]:
    longer = bt.fit_vi(model, x, y, steps=2000, **more, **plain).predict(x_test, samples=50)
    assert abs(bt.metrics.log_likelihood(longer, y_test) + nll) < 0.03
assert bt.metrics.error_rate(longer, y_test) < bt.metrics.error_rate(preds[b], y_test)
""",
    },
    "11": {
        "def distance": """
ratio = {name: p.epistemic_sd / predictions["hmc"].epistemic_sd for name, p in predictions.items()}
assert ratio["ensemble"][30] < 0.3 and ratio["laplace"][30] > 1.6  # in the gap
assert ratio["vi"][30] < 0.8 and ratio["vi"][45] > 1.2  # in the gap, and in a cluster
""",
        "scores =": """
assert all(np.mean(best - scores[name]) < 0.05 for name in chosen if name != "SNIS")
assert np.mean(best - scores["SNIS"]) > 0.1 and np.median(snis.history["ess"][-20:]) < 5
""",
    },
    "12": {
        "mixes =": """
def lead(name):  # in standard errors
    gaps = predictions[best].log_prob(truth) - compared[name].log_prob(truth)
    return gaps.sum() / np.sqrt(np.sum(np.bincount(mixes, gaps - gaps.mean()) ** 2))


assert lead("linear, learnt") > 4 and lead("Laplace, learnt") > 1.5
assert lead("linear, log age") < 2.5 and lead("VI, learnt") < 2.5
""",
        "pred =": """
assert np.isclose(np.mean(np.abs(u - 0.5) <= 0.95 / 2), bt.metrics.coverage(pred, y[valid]))
""",
        "new =": """
assert np.all((x.min(axis=0) <= new.x[3]) & (new.x[3] <= x.max(axis=0)))
assert not np.any(np.all(x[:, :3] >= new.x[3, :3], axis=1))  # cement, slag and fly ash together
""",
    },
    "13": {
        "residuals, zero =": """
gaussian = bt.Gaussian(1.0).log_prob(zero, residuals)
assert np.allclose(Robust(1.0, 1e7).log_prob(zero, residuals), gaussian, atol=1e-3)
""",
        "gains =": """
assert np.mean(gains) > 3 * stats.sem(gains)
""",
        "class LaplacePrior": """
assert np.allclose(LaplacePrior().log_prob(ticks), stats.laplace(0, 2**-0.5).logpdf(ticks))
assert np.allclose(StudentPrior().log_prob(ticks), stats.t(3, 0, 3**-0.5).logpdf(ticks))
assert np.allclose([stats.laplace(0, 2**-0.5).var(), stats.t(3, 0, 3**-0.5).var()], 1)
""",
        "varying = ": """
real = crash.y[early].std()
assert np.all(replicates[:, early].std(axis=1) > real)
assert np.mean((means + noise)[:, early].std(axis=1) <= real) > 0.05
""",
    },
    "14": {
        "x =": """
assert np.isclose(log_evidence, bt.linear.log_evidence(bt.linear.design(x), y, **setting))
""",
        "def show": """
assert gp_evidence > elbos[8] > elbos[128] > elbos[2048]
""",
        "def moderated": """
assert worst < 0.02
""",
    },
    "15": {
        AT_THE_END: """
assert np.allclose(train(line, 0.1, rng), exact.mean, atol=1e-4)
assert np.mean(apart) - 5.38 > 4 * stats.sem(apart)
""",
    },
    "16": {
        AT_THE_END: """
assert bayes_action(outcomes, cost=9) == outcomes[expected.argmin()] and np.isclose(formula, drop)
closed_form = sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
assert np.all(abs(scores[1:3] - closed_form) < 4 * stats.sem(np.maximum(draws[:, 1:3] - 60, 0)))
assert abs(joint - exact) < 4 * np.sqrt(exact * (1 - exact) / 4000)
for rival in ("greedy", "the best ε-greedy"):
    gain = (agents[rival] - agents["Thompson"])[:4]
    assert np.all(gain.mean(1) > np.maximum(2000, 2 * stats.sem(gain, 1)))
assert 130 < lost.mean() < 170
""",
    },
    "estimators": {
        AT_THE_END: """
assert max(ess_at_20["reparam"], ess_at_20["lrt_joint"]) < 10 < 100 < ess_at_20["lrt_pointwise"]
assert spread["reparam"] > 3 * spread["score"]
assert np.all(ess["repaired"] > 500) and np.all(ess["published"] < 200)
assert means["score"][1] + bars["score"][1] < 0 < means["score"][-1]
assert np.ptp(means["lrt_pointwise"]) < 1e-9
""",
    },
}
