"""The explorers of lecture 10: the uncertainty of a network that reads digits.

Four of them take the class's own `fits`, a dictionary from names to results of `fit_vi`, with
test images `x` (N, 784) and their labels `y`. Called with nothing, they train two small networks.
"""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from scipy import ndimage

from bnn_teach import BNN, Categorical, datasets, fit_vi, metrics, plots
from bnn_teach._fits.states import State, states_of
from bnn_teach._fits.vi import VIFit
from bnn_teach._parts import check_data
from bnn_teach.arrays import Array
from bnn_teach.explorers.frame import Choice, Control, Explorer, Pad, Slider, Toggle
from bnn_teach.network import lrt_noise
from bnn_teach.plots.calibration import reliability_axes
from bnn_teach.predictive import ClassPrediction

Fits = Mapping[str, VIFit]
_SIDE = 28
_TRAINING_ROWS = 4000
_ANGLES = np.arange(0, 181, 5)
_NO_IMAGES = 0.6  # the foot of a logarithmic axis of counts, where an empty bin is drawn
_NOISE_SDS = np.linspace(0, 1, 11)


def digit_prior() -> Explorer:
    """VI under a fixed prior, trained live: does it underfit or overfit?"""
    x, y = _digits()
    # Averaging blocks of four pixels makes a step cheap enough to watch.
    x = x.reshape(-1, _SIDE // 2, 2, _SIDE // 2, 2).mean(axis=(2, 4)).reshape(len(x), -1)
    x_test, y_test, steps = x[-500:], y[-500:], 300

    def picture(state: State[VIFit]) -> tuple[ClassPrediction, float, int]:
        fit = state.fit()
        return fit.predict(x_test, samples=20), fit.kl(), state.step

    def compute(prior_sd: float, rows: int, width: int) -> Iterator[Any]:
        model = _classifier((x.shape[1], width, 10), prior_sd)
        for state in _train(model, x[:rows], y[:rows], steps=steps, learning_rate=0.03):
            yield partial(picture, state)

    def setup(axes: list[Axes]) -> None:
        _confidence_axes(axes[0], top=500)
        reliability_axes(axes[1], "confidence", "accuracy")

    def draw(axes: list[Axes], result: tuple[ClassPrediction, float, int]) -> str:
        prediction, kl, step = result
        _confidence_histograms(axes[0], prediction, y_test)
        plots.reliability(axes[1], metrics.reliability(prediction, y_test), diagonal=False)
        return f"step {step} of {steps}; KL {kl:,.0f} nats; {_scores(prediction, y_test)}"

    controls: list[Control] = [
        Slider("prior_sd", "Prior standard deviation", 0.2, 5, 1, log=True),
        Slider("rows", "Training images N", 100, _TRAINING_ROWS, 1000, log=True, integer=True),
        Slider("width", "Hidden units", 8, 64, 32, log=True, integer=True),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


def rotate_digit(fits: Fits | None = None, x: Any = None, y: Any = None) -> Explorer:
    """Turn one test digit, and watch the probabilities and the two kinds of uncertainty."""
    fits, x, y = _checked(fits, x, y)

    def compute(way: str, image: int) -> tuple[Array, ClassPrediction]:
        turned = np.concatenate([_rotate(x[image : image + 1], float(a)) for a in _ANGLES])
        return turned, _predict(fits[way], turned, samples=60)

    def setup(axes: list[Axes]) -> None:
        picture, classes, entropy = axes
        _image_axes(picture, columns=1, rows=1)
        _class_axes(classes)
        entropy.set(xlim=(-4, 184), ylim=(0, 2.35), xticks=range(0, 181, 45))
        entropy.set(xlabel="rotation (degrees)", ylabel="entropy (nats)")

    def draw(
        axes: list[Axes], result: tuple[Array, ClassPrediction], image: int, angle: float
    ) -> str:
        (picture, classes, entropy), (turned, prediction) = axes, result
        at = int(np.abs(_ANGLES - angle).argmin())
        _show(picture, turned[at : at + 1], columns=1)
        reading = _class_bars(classes, prediction, at)
        aleatoric, total = prediction.aleatoric_entropy, prediction.entropy
        plots.band(entropy, _ANGLES, 0, aleatoric, color=plots.NOISE, alpha=0.6, label="aleatoric")
        plots.band(entropy, _ANGLES, aleatoric, total, alpha=0.8, label="epistemic")
        entropy.plot([_ANGLES[at]] * 2, [0, 2.35], color=plots.DATA, linewidth=1.5)
        return f"label {y[image]}, {reading}"

    controls: list[Control] = [
        Slider("angle", "Rotation (degrees)", 0, 180, 60, step=5),
        Slider("image", "Test image", 0, min(len(y), 30) - 1, 0, integer=True),
        _which(fits),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=3, width_ratios=(2, 3, 3))


def draw_digit(fits: Fits | None = None) -> Explorer:
    """Write a digit of your own, or anything else, and see how the networks classify it."""
    fits, x, _ = _checked(fits, None, None)

    def compute(ink: Array, centre: bool, way: str) -> tuple[Array, ClassPrediction | None]:
        if not ink.any():
            return ink.reshape(1, -1), None
        image = (_as_in_mnist(ink) if centre else ink).reshape(1, -1).astype(np.float32)
        return image, _predict(fits[way], image, samples=60)

    def setup(axes: list[Axes]) -> None:
        for ax, title in zip(axes, ["Press Clear, and draw here", "The input"], strict=False):
            _image_axes(ax, columns=1, rows=1)
            ax.set_title(title)
        _class_axes(axes[2])

    def draw(axes: list[Axes], result: tuple[Array, ClassPrediction | None], ink: Array) -> str:
        _show(axes[0], ink.reshape(1, -1), columns=1)
        _show(axes[1], result[0], columns=1)
        if result[1] is None:
            _class_marks(axes[2], np.zeros(0), np.zeros((0, 0)))  # so that the legend has its row
            return "Draw a digit on the left pad."
        return _class_bars(axes[2], result[1], 0)

    controls: list[Control] = [
        Pad("ink", "Your drawing", x[2].reshape(_SIDE, _SIDE), size=_SIDE),
        Toggle("centre", "Centre and resize it", True),
        _which(fits),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=3, width_ratios=(3, 1.4, 3.4))


def noisy_digits(fits: Fits | None = None, x: Any = None, y: Any = None) -> Explorer:
    """Add noise to the test images. Does the confidence fall as fast as the accuracy?"""
    fits, x, y = _checked(fits, x, y)
    x, y = x[:500], y[:500]
    noisy = [_add_noise(x, sd) for sd in _NOISE_SDS]
    predictions = {way: [_predict(fit, images) for images in noisy] for way, fit in fits.items()}
    curves = {
        way: np.array([(np.mean(p.labels == y), p.probs.max(axis=1).mean()) for p in series]).T
        for way, series in predictions.items()
    }

    def level(noise_sd: float) -> int:
        return int(np.abs(_NOISE_SDS - noise_sd).argmin())

    def compute(way: str, noise_sd: float) -> ClassPrediction:
        return predictions[way][level(noise_sd)]

    def setup(axes: list[Axes]) -> None:
        _image_axes(axes[0], columns=2, rows=3)
        axes[1].set(xlim=(-0.03, 1.03), ylim=(0, 1.03), xlabel="sd of the pixel noise")
        axes[1].set_ylabel("mean over the images")
        reliability_axes(axes[2], "confidence", "accuracy")

    def draw(axes: list[Axes], prediction: ClassPrediction, way: str, noise_sd: float) -> str:
        at, (accuracy, confidence) = level(noise_sd), curves[way]
        _show(axes[0], np.resize(noisy[at][:6], (6, _SIDE**2)), columns=2)
        axes[1].plot(_NOISE_SDS, accuracy, color=plots.TRUTH, label="accuracy")
        axes[1].plot(_NOISE_SDS, confidence, "--", color=plots.POSTERIOR, label="confidence")
        axes[1].plot([_NOISE_SDS[at]] * 2, [0, 1.03], color=plots.DATA, linewidth=1.5)
        plots.reliability(axes[2], metrics.reliability(prediction, y), diagonal=False)
        return f"{_scores(prediction, y)}; epistemic {prediction.epistemic_entropy.mean():.2f} nats"

    controls: list[Control] = [
        Slider("noise_sd", "Pixel noise sd", 0, 1, 0.3, step=0.1),
        _which(fits),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=3, width_ratios=(2, 3, 3))


def reject_digits(fits: Fits | None = None, x: Any = None, y: Any = None) -> Explorer:
    """Answer only above a confidence. How many images are answered, and how many wrongly?"""
    fits, x, y = _checked(fits, x, y)
    sets = {"as they are": x, "noisy": _add_noise(x, 0.5), "turned by 45°": _rotate(x, 45)}
    predictions = {(w, s): _predict(fits[w], sets[s]) for w in fits for s in sets}
    thresholds = np.linspace(0, 0.99, 100)

    def answers(prediction: ClassPrediction, threshold: Array) -> tuple[Array, Array]:
        """For each threshold, the number of images answered, and of those answered wrongly."""
        kept = prediction.probs.max(axis=1) >= np.asarray(threshold)[..., None]
        return kept.sum(axis=-1), (kept & (prediction.labels != y)).sum(axis=-1)

    def compute(way: str, images: str) -> tuple[ClassPrediction, Array]:
        answered, wrong = answers(predictions[way, images], thresholds)
        return predictions[way, images], np.where(answered, wrong / np.maximum(answered, 1), np.nan)

    def setup(axes: list[Axes]) -> None:
        _confidence_axes(axes[0], top=len(y))
        axes[1].set(xlim=(0, 1), ylim=(0, 103), xlabel="threshold t")
        axes[1].set_yscale("function", functions=(lambda v: np.sqrt(np.maximum(v, 0)), np.square))
        axes[1].set(yticks=[0, 1, 5, 20, 50, 100], ylabel="wrong among the answered (%)")
        label = "1 − t, the most if calibrated"
        axes[1].plot(thresholds, 100 * (1 - thresholds), "--", c=plots.MUTED, lw=1.5, label=label)

    def draw(axes: list[Axes], result: tuple[ClassPrediction, Array], threshold: float) -> str:
        prediction, error = result
        plots.band(axes[0], [0, threshold], 0.1, 2 * len(y), color=plots.MUTED, label="rejected")
        _confidence_histograms(axes[0], prediction, y)
        axes[1].plot(thresholds, 100 * error, color=plots.APPROXIMATION)
        answered, wrong = answers(prediction, threshold)
        if not answered:
            return "No image reaches that confidence, so none is answered."
        plots.points(axes[1], threshold, 100 * wrong / answered, markersize=10, clip_on=False)
        return (
            f"answers {answered:,} of {len(y):,} images ({answered / len(y):.0%}), "
            f"and gets {wrong} of them wrong ({wrong / answered:.1%})"
        )

    controls: list[Control] = [
        Slider("threshold", "Threshold t", 0, 0.99, 0.9, step=0.01),
        Choice("images", "Test images", list(sets)),
        _which(fits),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


@cache
def _digits() -> tuple[Array, Array]:
    data = datasets.load("mnist5k")
    return data.x.astype(np.float32), data.y


def _classifier(layers: tuple[int, ...], prior_sd: float = 1.0) -> BNN:
    return BNN(layers, activation="relu", likelihood=Categorical(), prior_sd=prior_sd)


def _train(model: BNN, x: Array, y: Array, **options: Any) -> Iterator[State[VIFit]]:
    """VI as in the lecture: q starts wide, and the KL term counts from the first step."""
    start = partial(states_of(fit_vi), initial_sd=1.0, kl_warmup=0, batch_size=100, samples=1)
    return start(model, x, y, fast=True, warn=False, **options)


@cache
def _small_fits() -> Fits:
    x, y = (array[:_TRAINING_ROWS] for array in _digits())
    fits = {}
    for name, learn in {"fixed": (), "ELBO": ("prior_mean", "prior_sd")}.items():
        model = _classifier((_SIDE**2, 32, 10))
        *_, last = _train(model, x, y, learn=learn, steps=200 if learn else 100, learning_rate=0.02)
        fits[name] = last.fit()
    return fits


def _checked(fits: Fits | None, x: Any, y: Any) -> tuple[Fits, Array, Array]:
    if (x is None) != (y is None):
        raise ValueError("Give both the test images x and their labels y, or neither.")
    if x is None:
        x, y = (array[_TRAINING_ROWS:] for array in _digits())
    fits = _small_fits() if fits is None else fits
    if not (
        isinstance(fits, Mapping)
        and len(fits) > 1
        and all(isinstance(fit, VIFit) for fit in fits.values())
        and all(isinstance(fit.posterior, tuple) for fit in fits.values())
        and all(fit.model.layers[0] == _SIDE**2 for fit in fits.values())
        and all(fit.model.layers[-1] == 10 for fit in fits.values())
    ):
        raise ValueError(
            "fits must be a dictionary of two or more results of fit_vi, mean-field and from 784 "
            "pixels to 10 classes, such as {'fixed': one_fit, 'tuned': another}."
        )
    x, y = check_data(next(iter(fits.values())).model, x, y)
    if len(y) < 2:
        raise ValueError("Give at least two test images.")
    return fits, x.astype(np.float32), y.astype(int)


def _predict(fit: VIFit, x: Array, samples: int = 20) -> ClassPrediction:
    """Predict by LRT, which is exact for one image at a time and draws no weights.

    All images use the same noise, so a prediction changes smoothly as its image does.
    """
    model, rng = fit.model, np.random.default_rng(0)
    noise = lrt_noise(model, 1, samples, rng, np.float32)
    outputs = model.forward_lrt(cast(tuple, fit.posterior), fit.scales.inputs(x), noise)
    return ClassPrediction(model.likelihood, outputs)


def _rotate(x: Array, degrees: float) -> Array:
    """Turn images (N, 784) anticlockwise."""
    images = x.reshape(-1, _SIDE, _SIDE)
    return ndimage.rotate(images, degrees, (1, 2), reshape=False, order=1).reshape(x.shape)


def _as_in_mnist(ink: Array) -> Array:
    """Fit a drawing into 20 x 20 pixels, and put its centre of mass in the middle."""
    zoom = (np.ptp(np.argwhere(ink > 0.3 * ink.max()), axis=0).max() + 1) / 20
    offset = np.array(ndimage.center_of_mass(ink)) - zoom * _SIDE / 2
    return ndimage.affine_transform(ink, [zoom, zoom], offset, order=1)


def _add_noise(x: Array, sd: float) -> Array:
    noise = np.random.default_rng(0).standard_normal(x.shape, np.float32)
    return np.clip(x + float(sd) * noise, 0, 1)


def _which(fits: Fits) -> Choice:
    return Choice("way", "Prior", list(fits), list(fits)[-1])


def _scores(prediction: ClassPrediction, y: Array) -> str:
    return (
        f"accuracy {np.mean(prediction.labels == y):.0%}, "
        f"confidence {prediction.probs.max(axis=1).mean():.0%}, "
        f"NLL {-metrics.log_likelihood(prediction, y):.2f}"
    )


def _image_axes(ax: Axes, columns: int, rows: int) -> None:
    ax.set(xlim=(0, columns), ylim=(0, rows), aspect="equal")
    ax.set_axis_off()


def _show(ax: Axes, x: Array, columns: int) -> None:
    rows = len(x) // columns
    tiles = x.reshape(rows, columns, _SIDE, _SIDE).swapaxes(1, 2).reshape(rows * _SIDE, -1)
    ax.imshow(tiles, cmap="gray", vmin=0, vmax=1, extent=(0, columns, 0, rows))


def _class_axes(ax: Axes) -> None:
    ax.set(xlim=(-0.7, 9.7), ylim=(0, 1.03), xticks=range(10), xlabel="digit", ylabel="probability")


def _class_marks(ax: Axes, probs: Array, single: Array) -> None:
    digits = np.arange(len(probs))
    ax.vlines(digits, 0, probs, color=plots.POSTERIOR, linewidth=14, label="average")
    beside = digits + np.linspace(-0.25, 0.25, len(single))[:, None]
    plots.points(ax, beside, single, markersize=3, label="single networks")


def _class_bars(ax: Axes, prediction: ClassPrediction, row: int) -> str:
    """Draw one image's probabilities, and put them into words."""
    probs = prediction.probs[row]
    _class_marks(ax, probs, prediction.likelihood.probs(prediction.outputs[:20, row]))
    return (
        f"read as {probs.argmax()} with probability {probs.max():.2f}; "
        f"aleatoric {prediction.aleatoric_entropy[row]:.2f}, "
        f"epistemic {prediction.epistemic_entropy[row]:.2f} nats"
    )


def _confidence_axes(ax: Axes, top: int) -> None:
    ax.set(xlim=(0, 1), yscale="log", ylim=(_NO_IMAGES, 1.2 * top))
    ax.set(xlabel="confidence", ylabel="test images")
    ax.yaxis.set_major_formatter("{x:,.0f}")


def _confidence_histograms(ax: Axes, prediction: ClassPrediction, y: Array) -> None:
    edges, right = np.linspace(0, 1, 21), prediction.labels == y
    confidence = prediction.probs.max(axis=1).clip(max=1)
    counts = [np.histogram(confidence[rows], edges)[0] for rows in (right, ~right)]
    steps, heights = edges.repeat(2)[1:-1], np.repeat(counts, 2, axis=1).clip(min=_NO_IMAGES)
    plots.band(ax, steps, 0.1, heights[0], color=plots.TRUTH, alpha=0.45, label="right")
    ax.plot(steps, heights[1], color=plots.APPROXIMATION, label="wrong")
