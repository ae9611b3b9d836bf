import numpy as np
import pytest

import bnn_teach as bt
from bnn_teach.explorers import digits


@pytest.fixture(scope="module")
def held_out():
    x, y = digits._digits()
    return x[4000:4300], y[4000:4300]


def accuracy_and_confidence(prediction, y):
    return np.mean(prediction.labels == y), prediction.probs.max(axis=1).mean()


def test_predicting_by_lrt_agrees_with_drawing_networks(held_out):
    fit, x, samples = digits._small_fits()["fixed"], held_out[0][:3], 1000
    ours, drawn = digits._predict(fit, x, samples), fit.predict(x, samples=samples, seed=1)
    spread = fit.model.likelihood.probs(drawn.outputs).std(axis=0)
    assert np.all(np.abs(ours.probs - drawn.probs) < 5 * spread * np.sqrt(2 / samples))


def test_turning_by_right_angles_is_exact(held_out):
    x, y = held_out
    turned, _ = bt.explorers.rotate_digit(None, x, y).set(image=2).result
    for quarter in range(3):
        assert turned[18 * quarter] == pytest.approx(
            np.rot90(x[2].reshape(28, 28), quarter).ravel(), abs=1e-6
        )


def test_noise_has_the_stated_sd_and_leaves_valid_pixels():
    grey = np.full((20, 784), 0.5, np.float32)
    assert digits._add_noise(grey, 0.1).std() == pytest.approx(0.1, rel=4 / np.sqrt(2 * grey.size))
    assert np.ptp(digits._add_noise(grey, 1.0)) == 1
    assert np.array_equal(digits._add_noise(grey, 0), grey)


def test_confidence_outlasts_accuracy_under_noise(held_out):
    explorer = bt.explorers.noisy_digits(None, *held_out)
    clean = accuracy_and_confidence(explorer.set(noise_sd=0).result, held_out[1])
    noisy = accuracy_and_confidence(explorer.set(noise_sd=1).result, held_out[1])
    assert clean[0] > 0.8 and clean[0] > clean[1] - 0.05
    assert noisy[0] < 0.5 and noisy[1] > noisy[0] + 0.1


def test_rejection_keeps_its_promise_only_on_familiar_images(held_out):
    explorer, y = bt.explorers.reject_digits(None, *held_out), held_out[1]
    prediction, error = explorer.result
    kept = prediction.probs.max(axis=1) >= 0.9
    assert error[0] == pytest.approx(bt.metrics.error_rate(prediction, y))
    assert error[90] == pytest.approx(np.mean(prediction.labels[kept] != y[kept]))
    assert error[90] < 0.1 < explorer.set(images="turned by 45°").result[1][90]


def test_an_empty_pad_asks_for_a_digit_and_claims_nothing(held_out):
    explorer = bt.explorers.draw_digit()
    for ink in (0, held_out[0][0], 0):
        figure = explorer.set(ink=np.resize(ink, (28, 28))).figure
        bars = figure.axes[2].collections[0].get_segments()
        assert figure.texts[0].get_text().startswith("read as" if np.any(ink) else "Draw a digit")
        assert len(bars) == (10 if np.any(ink) else 0)


def test_a_fixed_prior_is_underconfident_and_a_narrow_one_learns_nothing():
    explorer, y = bt.explorers.digit_prior(), digits._digits()[1][-500:]

    def nll(**values):
        start = {"prior_sd": 1, "rows": 1000, "width": 32}
        return -bt.metrics.log_likelihood(explorer.set(**start | values).result[0], y)

    usual = nll()
    accuracy, confidence = accuracy_and_confidence(explorer.result[0], y)
    assert accuracy > confidence + 0.2
    assert nll(prior_sd=5) < nll(rows=4000) < usual < nll(width=64)
    assert nll(prior_sd=0.2) == pytest.approx(np.log(10), abs=0.01)
    assert explorer.result[1] < 0.5


@pytest.mark.parametrize("name", ["rotate_digit", "noisy_digits", "reject_digits"])
def test_unsuitable_fits_and_images_are_refused(name, held_out):
    factory, fits, (x, y) = getattr(bt.explorers, name), digits._small_fits(), held_out
    for wrong in (fits["ELBO"], {"one": fits["ELBO"]}, fits | {"model": fits["ELBO"].model}):
        with pytest.raises(ValueError, match="dictionary of two or more results of fit_vi"):
            factory(wrong, x, y)
    with pytest.raises(ValueError, match="784"):
        factory(fits, x[:, :100], y)
    with pytest.raises(ValueError, match="both"):
        factory(fits, x)
