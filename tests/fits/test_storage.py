import json
import pickle
from pathlib import Path

import autograd.numpy as anp
import numpy as np
import pytest
from pytest import approx

import bnn_teach as bt

RELEASED = Path(__file__).parent / "saved"


@pytest.fixture
def saved(plane, tmp_path):
    path = tmp_path / "my fits" / "modèle 1"
    bt.fit_vi(*plane.data, steps=5).save(path)
    return path


def test_every_fit_comes_back_whole(quick_fit, small_task, tmp_path):
    model, x, y = small_task
    fit = quick_fit(model, x, y, standardize=True)
    fit.save(str(tmp_path / "fit.npz"))
    back = bt.load(tmp_path / "fit.npz")
    assert repr(back) == repr(fit)
    assert np.array_equal(back.predict(x).log_prob(y), fit.predict(x).log_prob(y))
    np.testing.assert_equal(back.history, fit.history)
    for score in ("elbo", "log_evidence"):
        if hasattr(fit, score):
            assert getattr(back, score)() == getattr(fit, score)()


def holds_a_row(path, fit, x, y):
    """Whether any input or target is in the file, as it was given or as the model saw it."""
    seen = fit.scales.inputs(x), (y - fit.scales.y_mean) / fit.scales.y_sd
    with np.load(path) as arrays:
        return any(np.isin(part, arrays[name]).any() for part in (x, y, *seen) for name in arrays)


def test_a_file_holds_no_training_row_and_still_gives_every_score(quick_fit, plane, tmp_path):
    path, fit = tmp_path / "fit.npz", quick_fit(*plane.data, standardize=True, warn=False)
    fit.save(path)
    bt.load(path).save(path)
    assert not holds_a_row(path, fit, plane.x, plane.y)
    for name in ("diagnostics", "covariance", "ess"):
        np.testing.assert_equal(getattr(bt.load(path), name, None), getattr(fit, name, None))


@pytest.mark.parametrize("fitter", [bt.fit_vi, bt.fit_laplace])
def test_the_rows_are_saved_when_asked_for(fitter, plane, tmp_path):
    fit = fitter(*plane.data, steps=20, warn=False)
    fit.save(tmp_path / "fit.npz", with_data=True)
    assert holds_a_row(tmp_path / "fit.npz", fit, plane.x, plane.y)
    assert np.array_equal(bt.load(tmp_path / "fit.npz").y, plane.y)


@pytest.mark.parametrize("name", ["vi", "laplace", "hmc"])
def test_an_older_file_keeps_its_rows_until_it_is_saved_again(name, tmp_path):
    old, rows = bt.load(RELEASED / f"format1_{name}.npz"), "probes" if name == "hmc" else "x"
    old.save(tmp_path / "fit.npz")
    new = bt.load(tmp_path / "fit.npz")
    assert len(getattr(old, rows)) and getattr(new, rows) is None
    assert new._repr_html_() == old._repr_html_()


@pytest.mark.parametrize("name", ["map", "ensemble", "vi", "prior", "laplace", "hmc"])
def test_files_of_format_1_still_open(name):
    """These files were written once, by the first release. Never write them again."""
    expected = json.loads((RELEASED / "format1.json").read_text(encoding="utf-8"))[name]
    prediction = bt.load(RELEASED / f"format1_{name}.npz").predict(expected["x"], samples=4)
    assert prediction.log_prob(expected["y"]) == approx(expected["log_prob"])


class Sharp(bt.Likelihood):
    support, learnable, scale = "real", ("scale",), 1.0

    def log_prob(self, outputs, y):
        return -abs(y - outputs[..., 0]) / self.scale - anp.log(2 * self.scale)


@pytest.mark.parametrize(
    "name, parts",
    [("full", {}), ("samples", {}), ("own", {"likelihood": Sharp(), "activation": anp.sin})],
)
def test_files_of_format_2_still_open(name, parts):
    expected = json.loads((RELEASED / "format2.json").read_text(encoding="utf-8"))[name]
    prediction = bt.load(RELEASED / f"format2_{name}.npz", **parts).predict([10, 12], samples=4)
    assert prediction.log_prob([3, 1]) == approx(expected)


def test_a_file_of_format_2_cannot_vouch_for_a_part_with_another_name():
    class Blunt(Sharp):
        pass

    with pytest.warns(UserWarning, match="was called Sharp, and the one given is Blunt"):
        bt.load(RELEASED / "format2_own.npz", likelihood=Blunt(), activation=anp.sin)


def test_files_of_format_3_still_open():
    expected = json.loads((RELEASED / "format3.json").read_text(encoding="utf-8"))
    fit = bt.load(RELEASED / "format3_own.npz", likelihood=Sharp(), activation=anp.sin)
    assert fit.predict([10, 12], samples=4).log_prob([3, 1]) == approx(expected)


@pytest.mark.parametrize(
    "name, score",
    [
        ("vi", lambda fit: fit.elbo()),
        ("laplace", lambda fit: fit.log_evidence()),
        ("collapsed", lambda fit: fit.log_evidence()),
        ("hmc", lambda fit: fit.diagnostics.r_hat),
    ],
)
def test_files_of_format_4_still_open(name, score):
    expected = json.loads((RELEASED / "format4.json").read_text(encoding="utf-8"))[name]
    fit = bt.load(RELEASED / f"format4_{name}.npz")
    assert fit.predict([10, 12], samples=4).log_prob([3, 1]) == approx(expected["log_prob"])
    assert score(fit) == approx(expected["score"])


def test_a_failed_save_leaves_the_old_file_and_no_litter(saved, plane, monkeypatch):
    def disk_full(file, **arrays):
        file.write(b"PK")
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez_compressed", disk_full)
    with pytest.raises(OSError, match="No space"):
        bt.fit_map(*plane.data, steps=1).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_file_cut_off_anywhere_is_named_as_such(saved):
    whole = saved.read_bytes()
    for length in [0, 2, *range(10, len(whole), 97)]:
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut off or damaged"):
            bt.load(saved)


def test_a_flipped_byte_never_changes_a_fit_in_silence(saved):
    whole, expected = saved.read_bytes(), bt.load(saved).elbo(samples=1)
    for position in range(4, len(whole), 23):
        saved.write_bytes(whole[:position] + bytes([whole[position] ^ 255]) + whole[position + 1 :])
        try:
            assert bt.load(saved).elbo(samples=1) == expected
        except ValueError as error:
            assert "damaged" in str(error) or "not a bnn_teach fit" in str(error)


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"x,y\n1,2\n"),
        lambda file: pickle.dump({"a": 1}, file),
        lambda file: np.save(file, np.ones(3)),
        lambda file: np.savez(file, weights=np.ones(3)),
        lambda file: np.savez(file, header=np.array([{"pickled": 1}])),
    ],
)
def test_a_foreign_file_is_named_as_such(saved, write):
    with saved.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match="not a bnn_teach fit"):
        bt.load(saved)


def test_a_file_from_a_later_release_asks_for_an_upgrade(plane, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("bnn_teach._fits.saving.VERSION", 99)
        bt.fit_map(*plane.data, steps=1).save(tmp_path / "new.npz")
    with pytest.raises(ValueError, match="format version 99.*Upgrade"):
        bt.load(tmp_path / "new.npz")


def test_saving_onto_a_folder_is_refused(saved):
    with pytest.raises(IsADirectoryError, match="Give a file name"):
        bt.load(saved).save(saved.parent)


def clipping(edge):
    """Each kind of part, as one that changes beyond an edge."""

    class Inputs(bt.BNN):
        def forward(self, weights, x):
            return super().forward(weights, anp.clip(x, -edge, edge))

    class Outputs(bt.BNN):
        def forward(self, weights, x):
            return anp.minimum(super().forward(weights, x), edge)

    return [("model", Inputs), ("model", Outputs), ("activation", lambda z: anp.clip(z, 0, edge))]


@pytest.mark.parametrize("edge", [3, 100])
@pytest.mark.parametrize("kind", range(3), ids=["inputs", "outputs", "activation"])
def test_a_part_that_differs_only_far_out_is_refused(kind, edge, line, tmp_path):
    (role, part), (_, other) = clipping(np.inf)[kind], clipping(edge)[kind]
    model = part((1, 4, 1)) if role == "model" else bt.BNN((1, 4, 1), activation=part)
    bt.fit_map(model, line.x, line.y, steps=1, warn=False).save(tmp_path / "fit")
    bt.load(tmp_path / "fit", **{role: part})
    with pytest.raises(ValueError, match=f"another {role}.*computes other values"):
        bt.load(tmp_path / "fit", **{role: other})
