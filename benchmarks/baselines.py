"""What a network has to beat: scikit-learn's linear models and Gaussian process, tuned."""

import warnings

import numpy as np
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import BayesianRidge, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bnn_teach as bt

TUNING_ROWS = 500  # of the Gaussian process, which then conditions on all the rows


def scores(prediction, y: np.ndarray) -> dict[str, float]:
    """Of one of our predictions. `width` is its typical sd over its RMSE: 1 if calibrated."""
    found = {"log_likelihood": bt.metrics.log_likelihood(prediction, y)}
    if hasattr(prediction, "probs"):
        return found
    width = np.sqrt(np.mean(prediction.sd**2)) / bt.metrics.rmse(prediction, y)
    return found | {"coverage": bt.metrics.coverage(prediction, y), "width": width}


def _normal_scores(mean: np.ndarray, sd: np.ndarray, y: np.ndarray) -> dict[str, float]:
    return {
        "log_likelihood": stats.norm(mean, sd).logpdf(y).mean(),
        "coverage": np.mean(np.abs(y - mean) < 1.96 * sd),
        "width": np.sqrt(np.mean(sd**2) / np.mean((y - mean) ** 2)),
    }


def linear(x, y, x_test, y_test) -> dict[str, float]:
    """Prior and noise by the evidence; for classes, the penalty by cross-validated log loss."""
    if y.dtype.kind == "f":
        fit = make_pipeline(StandardScaler(), BayesianRidge()).fit(x, y)
        return _normal_scores(*fit.predict(x_test, return_std=True), y_test)
    logistic = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        probs = make_pipeline(StandardScaler(), logistic).fit(x, y).predict_proba(x_test)
    return {"log_likelihood": np.log(probs[np.arange(len(y_test)), y_test]).mean()}


def gaussian_process(x, y, x_test, y_test) -> dict[str, float]:
    """A squared-exponential kernel with a length scale for each input, tuned by the evidence."""
    scaler, rows = StandardScaler().fit(x), np.random.default_rng(0).permutation(len(y))
    x, x_test, rows = scaler.transform(x), scaler.transform(x_test), rows[:TUNING_ROWS]
    smooth = kernels.ConstantKernel() * kernels.RBF(np.full(x.shape[1], x.shape[1] ** 0.5))
    with warnings.catch_warnings(action="ignore"):  # an idle input's length scale meets its bound
        tuner = GaussianProcessRegressor(smooth + kernels.WhiteKernel(0.1), normalize_y=True)
        kernel = tuner.fit(x[rows], y[rows]).kernel_
    fit = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(x, y)
    return _normal_scores(*fit.predict(x_test, return_std=True), y_test)
