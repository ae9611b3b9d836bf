"""What the model answers of the oral questions predict, tried on each master's own solution."""

import numpy as np
import pytest
from autograd import grad
from pytest import approx
from scipy import stats

PRIOR_SD, NOISE_SD = 2.0, 0.5


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data(rng):
    """A design (1000, 3) with correlated columns, and its targets. They outweigh the prior."""
    design = rng.normal(size=(1000, 3)) + rng.normal(size=(1000, 1))
    return design, design @ [1.0, -2.0, 0.5] + NOISE_SD * rng.normal(size=1000)


def test_hw1_an_unscaled_batch_of_a_hundredth_divides_the_prior_sd_by_ten(solved, data):
    def unscaled(weights, design, y):
        # The solution multiplies by N / B = 100, which this undoes.
        return -((y - design @ weights) ** 2).sum() / (2 * NOISE_SD**2) / 100

    def log_prior(weights):
        return -(weights**2).sum() / (2 * PRIOR_SD**2)

    estimate, map_weights = solved("hw1-minibatch_gradient"), solved("hw1-map_weights")
    end = map_weights(*data, PRIOR_SD / 10, NOISE_SD)
    batches = np.arange(1000).reshape(100, 10)
    gradients = [estimate(unscaled, log_prior, end, *data, batch) for batch in batches]
    assert np.mean(gradients, axis=0) == approx(0, abs=1e-9)
    assert np.linalg.norm(end) < np.linalg.norm(map_weights(*data, PRIOR_SD, NOISE_SD))


def test_hw1_the_covariance_ignores_the_targets_and_halves_with_each_point_twice(solved, data):
    def covariance(design, y, noise_sd=NOISE_SD):
        return solved("hw1-posterior")(design, y, np.zeros(3), np.eye(3), noise_sd)[1]

    design, y = data
    twice = covariance(np.tile(design, (2, 1)), np.tile(y, 2))
    assert covariance(design, 2 * y) == approx(covariance(design, y))
    assert twice == approx(covariance(design, y) / 2, rel=0.01)
    assert twice == approx(covariance(design, y, NOISE_SD / np.sqrt(2)))


def test_hw1_the_predictive_sd_is_the_noise_at_zero_and_doubles_far_away(solved):
    rows = np.outer([0, 100, 200], [1.0, -2.0])
    _, (zero, far, further) = solved("hw1-predictive")(rows, np.ones(2), np.eye(2), NOISE_SD)
    assert zero == approx(NOISE_SD)
    assert 1.99 < further / far < 2


def test_hw2_the_data_term_is_the_log_likelihood_less_a_cost_that_ignores_y(solved, data):
    data_term, (design, y), mean = solved("hw2-expected_log_likelihood"), data, np.ones(3)

    def term(variance, y):
        return data_term(mean, variance * np.eye(3), design, y, NOISE_SD)

    assert term(0, y) == approx(stats.norm.logpdf(y, design @ mean, NOISE_SD).sum())
    assert term(1, y) - term(0, y) == approx(term(1, -y) - term(0, -y))


def test_hw2_without_the_entropy_q_shrinks_to_the_map_weights(solved, data):
    elbo, data_term = solved("hw2-elbo"), solved("hw2-expected_log_likelihood")
    mode = solved("hw1-map_weights")(*data, PRIOR_SD, NOISE_SD)

    def rest(mean, variance):
        bound = elbo(data_term, mean, variance * np.eye(3), *data, PRIOR_SD, NOISE_SD)
        return bound - 3 / 2 * np.log(variance)

    variances = np.logspace(0, -8, 5)
    assert np.all(np.diff([rest(mode, variance) for variance in variances]) > 0)
    for variance in variances:
        assert grad(rest)(mode, variance) == approx(0, abs=1e-6)


def test_hw2_a_copied_column_halves_the_mean_and_keeps_the_mean_field_variance(solved, data):
    best, (design, y) = solved("hw2-best_mean_field"), data
    copied = design[:, [0, 1, 2, 0]]
    mean, variance = best(design, y, PRIOR_SD, NOISE_SD)
    new_mean, new_variance = best(copied, y, PRIOR_SD, NOISE_SD)
    assert new_variance[0] == approx(variance[0])
    assert new_mean[[0, 3]] == approx(mean[0] / 2, rel=0.01)
    _, exact = solved("hw2-best_gaussian")(copied, y, PRIOR_SD, NOISE_SD)
    assert exact[0, 0] >= PRIOR_SD**2 / 2


@pytest.mark.parametrize(("factor", "same_model"), [(2, False), (-1, True)])
def test_hw2_a_scaled_column_keeps_the_bound_tight(solved, data, factor, same_model):
    design, y = data[0][:8], data[1][:8]
    scaled = solved("hw2-tight_design")(design) * [factor, 1, 1]
    model = (scaled, y, PRIOR_SD, NOISE_SD)
    mean, variance = solved("hw2-best_mean_field")(*model)
    data_term = solved("hw2-expected_log_likelihood")
    bound = solved("hw2-elbo")(data_term, mean, np.diag(variance), *model)
    assert bound == approx(solved("hw1-log_evidence")(*model))
    assert np.allclose(scaled @ scaled.T, design @ design.T) == same_model


def test_hw3_the_score_at_the_mean_and_one_sd_away(solved):
    mean, sd = np.array([1.0, -2.0]), np.array([0.5, 3.0])
    scores = solved("hw3-score")(np.array([mean, mean + sd, mean - sd]), mean, np.log(sd**2))
    assert scores[0] == approx([0, 0, -0.5, -0.5])
    assert scores[1:, 2:] == approx(0)


def test_hw3_at_the_posterior_every_score_has_the_same_multiplier(solved, data, rng):
    model = (data[0][:8, :1], data[1][:8], PRIOR_SD, NOISE_SD)  # one weight, so q can be exact
    mean, variance = solved("hw2-best_mean_field")(*model)
    weights = rng.normal(mean, np.sqrt(variance), size=(5, 1))
    log_joint = np.array([solved("hw1-log_joint")(each, *model) for each in weights])
    log_q = stats.norm.logpdf(weights, mean, np.sqrt(variance))[:, 0]
    scores = solved("hw3-score")(weights, mean, np.log(variance))
    rows = solved("hw3-reinforce")(scores, log_joint, log_q)
    assert rows / scores == approx(solved("hw1-log_evidence")(*model) - 1)
    assert np.all(rows != 0)


def test_hw3_the_baseline_removes_a_common_shift_and_spreads_a_single_one(solved, rng):
    with_baseline = solved("hw3-with_baseline")
    scores, values = rng.normal(size=(5, 2)), rng.normal(size=5)
    before = with_baseline(scores, values)
    assert with_baseline(scores, values + 1000) == approx(before)
    change = (with_baseline(scores, values + 1000 * np.eye(5)[0]) - before) / scores
    assert change[0] == approx(1000) and change[1:] == approx(-1000 / 4)


def test_hw3_a_flat_log_joint_leaves_the_gradient_of_the_entropy(solved, rng):
    def flat(weights):
        return 0 * weights[:, 0] + 7

    mean, log_variance = rng.normal(size=(2, 3))
    rows = solved("hw3-reparameterised")(flat, mean, log_variance, rng.normal(size=(5, 3)))
    assert rows[:, :3] == approx(0) and rows[:, 3:] == approx(0.5)


def test_hw4_moving_a_mean_by_two_prior_sds_costs_two_nats_at_any_width(solved):
    def kl(shift, sd):
        mean, log_variance = np.array([[shift, 0.0]]), np.full((1, 2), np.log(sd**2))
        return solved("hw4-kl")(mean, log_variance, np.zeros((1, 2)), PRIOR_SD)

    assert kl(0, PRIOR_SD) == approx(0)
    for sd in (PRIOR_SD, PRIOR_SD / 100):
        assert kl(2 * PRIOR_SD, sd) - kl(0, sd) == approx(2)


def test_hw4_zero_inputs_leave_the_bias_and_a_sign_does_not_change_the_sd(solved, rng):
    layer, (mean, log_variance) = solved("hw4-lrt_layer"), rng.normal(size=(2, 3, 4))
    inputs = np.array([[0.0, 0.0], [1.0, 2.0], [1.0, -2.0]])
    centre = layer(inputs, mean, log_variance, np.zeros((3, 4)))
    sd = layer(inputs, mean, log_variance, np.ones((3, 4))) - centre
    assert centre[0] == approx(mean[-1]) and sd[0] == approx(np.exp(log_variance[-1] / 2))
    assert sd[1] == approx(sd[2]) and centre[1] != approx(centre[2])


def test_hw4_averaging_the_outputs_first_divides_the_cost_of_their_variance_by_s(solved):
    elbo = solved("hw4-minibatch_elbo")

    def bound(outputs):
        return elbo(outputs, np.array([0.3]), 1.0, 10, NOISE_SD)

    # Each of S = 3 passes gives -1 or 1, so the eight cases give exact expectations.
    cases = 2.0 * np.indices((2, 2, 2)).reshape(3, 8).T[:, :, None] - 1
    right = np.array([bound(outputs) for outputs in cases])
    averaged = np.array([bound(outputs.mean(axis=0, keepdims=True)) for outputs in cases])
    no_variance = bound(np.zeros((3, 1)))
    assert np.all(averaged >= right - 1e-9)
    assert no_variance - averaged.mean() == approx((no_variance - right.mean()) / 3)


def test_hw4_with_one_seed_training_fits_one_batch_and_cancels_one_draw(solved):
    class Reseeded:
        def __getattr__(self, name):
            return getattr(np.random.default_rng(0), name)

    batches = []

    def elbo_estimate(mean, x, y, rng):
        batches.append(frozenset(y))
        return -((y - mean - rng.normal()) ** 2).sum()

    y = np.linspace(-1, 1, 20) ** 3
    train = solved("hw4-train")
    end = train(elbo_estimate, np.zeros(1), y[:, None], y, 2, 100, 0.05, Reseeded())
    assert len(batches) == 100 and len(set(batches)) == 1
    assert end + Reseeded().normal() == approx(np.mean(list(batches[0])), abs=0.01)


def test_hw5_one_maximum_for_the_whole_array_loses_the_low_column(exercises, solved, rng):
    exercise = exercises["hw5-weigh"]
    variables = exercise.homework.set_up()
    exec(exercise.solution.replace("max(log_weights, axis=0)", "max(log_weights)"), variables)
    log_weights = rng.normal(size=(5, 2)) - [0, 10_000]
    with np.errstate(all="ignore"):
        importance, ess = variables["weigh"](log_weights)
    right, _ = solved("hw5-weigh")(log_weights)
    assert right.sum(axis=0) == approx(1) and importance[:, 0] == approx(right[:, 0])
    assert np.isnan(importance[:, 1]).all() and np.isnan(ess[1])


def test_hw5_a_half_in_ten_dimensions_is_a_thousandth_in_a_hundred(solved):
    ess_fraction, shift = solved("hw5-ess_fraction"), np.sqrt(np.log(2) / 10)
    assert [ess_fraction(shift, 1.0, dims) for dims in (10, 20, 100)] == approx([0.5, 0.25, 2**-10])


@pytest.mark.parametrize("log_proposal", [0.0, -50.0])
def test_hw5_one_sample_gives_the_gradient_of_its_log_joint(solved, data, rng, log_proposal):
    (design, y), weights = data, rng.normal(size=3)
    estimate = solved("hw5-score_gradient")(
        solved("hw5-weigh"), np.zeros(5), weights[None], np.array([log_proposal]), design, y
    )
    residuals = y - design @ weights
    assert estimate == approx([np.sum(weights**2 - 1) / 2, np.sum(residuals**2 - 1) / 2, *weights])


def test_hw5_zero_noise_gives_no_gradient_for_the_prior_variance(solved, data, rng):
    seen = []

    def weigh(log_weights):
        seen.append(solved("hw5-weigh")(log_weights))
        return seen[-1]

    noise = np.zeros((4, 1000))
    estimate = solved("hw5-pointwise_gradient")(weigh, rng.normal(size=5), noise, *data)
    ((importance, _),) = seen
    assert importance.shape == (4, 1000) and importance.sum() == approx(1000)
    assert estimate[0] == 0 and np.all(estimate[1:] != 0)


def test_hw6_ten_steps_need_eleven_gradients_and_four_times_the_mass_goes_a_quarter(solved):
    visited = []

    def flat(weights):
        visited.append(tuple(weights))
        return np.zeros(2)

    leapfrog, momentum = solved("hw6-leapfrog"), np.array([1.0, -3.0])
    mass = np.array([[2.0, 1.0], [1.0, 3.0]])
    light, _ = leapfrog(flat, np.zeros(2), momentum, mass, 0.1, 10)
    assert (len(visited), len(set(visited))) == (20, 11)
    assert np.array(visited[::2]) == approx(np.outer(np.arange(10) / 10, light))
    heavy, _ = leapfrog(flat, np.zeros(2), momentum, 4 * mass, 0.1, 10)
    assert heavy == approx(light / 4)


@pytest.mark.parametrize("offset", [0, -2000])
def test_hw6_a_move_uphill_can_be_rejected(solved, offset):
    old, new = np.zeros(1), np.ones(1)
    probability, kept = solved("hw6-metropolis")(
        lambda weights: weights[0] + offset, old, np.zeros(1), new, np.full(1, 2.0), np.eye(1), 0.5
    )
    assert probability == approx(np.exp(-1)) and kept == approx(old)


def test_hw6_shuffling_hides_a_shared_drift_but_not_separate_chains(solved, rng):
    r_hat, noise = solved("hw6-split_r_hat"), rng.normal(size=(100, 4))
    drifting, apart = noise + np.linspace(0, 10, 100)[:, None], noise + np.array([0, 0, 5, 5])
    assert r_hat(drifting) > 1.5 and r_hat(rng.permuted(drifting, axis=0)) < 1.05
    assert r_hat(apart) > 2 and r_hat(rng.permuted(apart, axis=0)) > 2


def test_hw6_on_separable_data_the_mode_and_the_covariance_grow_with_the_prior(solved, rng):
    design = rng.normal(size=(20, 2))
    y = (design @ [1.0, -1.0] > 0).astype(float)
    fits = [solved("hw6-laplace_logistic")(design, y, sd) for sd in (1.0, 10.0, 100.0)]
    assert np.all(np.diff([np.linalg.norm(mode) for mode, _ in fits]) > 1)
    assert np.all(np.diff([np.linalg.eigvalsh(covariance) for _, covariance in fits], axis=0) > 0)


def test_hw7_a_censored_point_always_pushes_its_output_up(solved):
    log_likelihood = solved("hw7-censored_log_likelihood")

    def term(output):
        return log_likelihood(output * np.ones(1), np.zeros(1), np.array([True]), 1.0)

    assert term(0.0) == approx(np.log(0.5)) and term(6.0) == approx(0, abs=1e-8)
    below, at, above = (grad(term)(output) for output in (-6.0, 0.0, 6.0))
    assert below > 6 > at > 1e-8 > above > 0


def test_hw7_a_point_with_huge_noise_is_as_good_as_left_out(solved, rng):
    def kernel(first, second):
        return np.exp(-((first - second.T) ** 2) / 2)

    posterior = solved("hw7-gp_posterior")
    x, y, new_x = rng.normal(size=(4, 1)), rng.normal(size=4), rng.normal(size=(3, 1))
    sds = np.array([1e6, 0.5, 0.5, 0.5])
    mean, covariance = posterior(kernel, x, y, sds, new_x)
    mean_without, covariance_without = posterior(kernel, x[1:], y[1:], sds[1:], new_x)
    assert mean == approx(mean_without) and covariance == approx(covariance_without)
    mean, covariance = posterior(kernel, x, y, np.full(4, 1e6), new_x)
    assert mean == approx(0, abs=1e-9) and covariance == approx(kernel(new_x, new_x))


def test_hw7_a_label_is_informative_only_if_the_networks_disagree(solved):
    probs = np.stack([np.full((2, 2), 0.5), np.eye(2)], axis=1)
    assert solved("hw7-mutual_information")(probs) == approx([0, np.log(2)])


def test_hw7_an_untried_arm_beats_two_wins_and_a_loss_four_times_in_ten(solved):
    thompson = solved("hw7-thompson")
    rewards = np.array([[1, 0], [1, 0], [0, 0], [0, 0]])
    grid = (np.arange(30) + 0.5) / 30
    # The first three rounds are made to pull arm 0; the fourth goes through a grid of uniforms.
    pulls = [thompson(rewards, np.array([[0.99, 0.01]] * 3 + [[u, v]])) for u in grid for v in grid]
    assert np.mean(pulls, axis=0) == approx([0, 0, 0, 0.4], abs=0.01)


def test_hw8_a_column_of_zeros_costs_nothing(solved, data):
    def log_weight(design, y):
        return solved("hw8-log_weight")(design.T @ design, design.T @ y, y @ y, len(y), 2.0, 0.5)

    design, y = data
    assert log_weight(np.c_[design, 0 * y], y) == approx(log_weight(design, y))


def test_hw8_targets_of_zero_shrink_the_design(solved, rng):
    design = rng.normal(size=(6, 3))
    assert np.sum(design * solved("hw8-design_slope")(design, np.zeros(6), 2.0, 0.5)) < 0


def test_hw8_relevance_ignores_units_and_keeps_a_third_of_the_junk(solved, rng):
    best, feature = solved("hw8-best_variance"), rng.normal(size=5)
    found = np.array(
        [[best(k * feature, y, np.eye(5)) for k in (1, 10)] for y in rng.normal(size=(2000, 5))]
    )
    assert found[:, 1] == approx(found[:, 0] / 100)
    assert np.mean(found[:, 0] == 0) == approx(0.68, abs=0.04)
