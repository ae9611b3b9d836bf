import contextlib
import signal
from dataclasses import replace

import numpy as np
import pytest

import bnn_teach as bt
from bnn_teach import adam
from bnn_teach._fits import loop


def test_an_epochs_batches_share_no_row_and_carry_n_over_b():
    rows = np.arange(12)
    batches = loop.minibatches(rows, -rows, 4, np.random.default_rng(0))
    x, y, scales = zip(*[next(batches) for _ in range(3)], strict=True)
    assert sorted(np.concatenate(x)) == list(rows)
    assert np.array_equal(x, np.negative(y))
    assert scales == (3, 3, 3)


def test_states_keep_their_own_step_and_end_in_the_same_fit(plane):
    states = list(bt.fit_map.states(*plane.data, steps=30))
    assert [state.step for state in states] == list(range(1, 31))
    early, last = states[2].fit(), states[-1].fit()
    assert len(early.history["objective"]) == 3
    assert not np.allclose(early.weights[0], last.weights[0])
    assert np.array_equal(last.weights[0], bt.fit_map(*plane.data, steps=30).weights[0])


def test_ctrl_c_returns_the_fit_so_far(plane, monkeypatch):
    def interrupt_the_eighth(values, gradient, averages, step, rate):
        if step == 8:
            raise KeyboardInterrupt
        return values, averages

    monkeypatch.setattr(adam, "adam_step", interrupt_the_eighth)
    with pytest.warns(UserWarning, match="Interrupted after 7 of 2000 steps"):
        fit = bt.fit_vi(*plane.data)
    assert len(fit.history["objective"]) == 7
    assert np.isfinite(fit.predict(plane.x).mean).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "fit, options",
    [
        (bt.fit_vi, {"learning_rate": 1e4}),
        (bt.fit_vi, {"learning_rate": 1e4, "learn": ("prior_sd", "noise_sd")}),
        (bt.fit_map, {"learning_rate": 1e6}),
        (bt.fit_prior, {"learning_rate": 1e4, "estimator": "reparam"}),
    ],
)
def test_a_diverged_fit_raises_and_says_what_to_do(plane, fit, options):
    with pytest.raises(FloatingPointError, match="diverged at step.*Lower the learning_rate"):
        fit(*plane.data, steps=50, **options)


def test_ctrl_c_stops_a_fit_even_where_a_library_swallows_it(quick_fit, line, request):
    calls = []

    def activation(z):
        calls.append(1)
        if len(calls) == 8:
            with contextlib.suppress(BaseException):
                signal.raise_signal(signal.SIGINT)
        return z

    # Tests that are started in the background ignore Ctrl-C.
    before = signal.signal(signal.SIGINT, handler := signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.warns(UserWarning, match="Interrupted after"):
        quick_fit(
            replace(line.model, layers=(1, 2, 1), activation=activation), line.x, line.y, warn=False
        )
    assert signal.getsignal(signal.SIGINT) is handler


def test_states_take_the_options_of_their_fit(plane):
    assert len(list(bt.fit_map.states(*plane.data, steps=3, progress=False, warn=False))) == 3
