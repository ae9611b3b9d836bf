"""Both of the paper's experiments, at a toy size."""

import gzip
import importlib
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
TINY_IMAGES = "--width 8 --seeds 2 --learning-rates 1e-5 0.05 --tuning-epochs 10 "
TINY_IMAGES += "--epochs 20 --checkpoints 2"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return lambda name: importlib.import_module(f"paper_{name}")


def write_images(folder, test_seed=1):
    """Two classes of 2 x 2 images, dark and bright, sorted by class. Half the files are gzipped."""
    folder.mkdir(parents=True)
    for part, rows, seed in [("train", 100, 0), ("t10k", 20, test_seed)]:
        labels = (np.arange(rows) >= rows // 2).astype(np.uint8)
        pixels = np.random.default_rng(seed).integers(0, 50, (rows, 4)) + 200 * labels[:, None]
        images = struct.pack(">4i", 2051, rows, 2, 2) + pixels.astype(np.uint8).tobytes()
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        header = struct.pack(">2i", 2049, rows)
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(header + labels.tobytes())
    return folder


def test_one_dimension_tunes_on_other_draws_and_resumes(script, tmp_path, monkeypatch):
    experiment = script("one_dimension")
    arguments = "--width 4 --draws 2 --tuning-draws 1 --steps 2 5 --learning-rates 0.05"
    arguments = [*arguments.split(), "--vi-steps", "2", "--controls", "--out", str(tmp_path)]
    experiment.main([*arguments, "--figures", str(tmp_path)])
    summary = pd.read_csv(tmp_path / "paper_one_dimension.csv")
    runs = pd.read_csv(tmp_path / "paper_one_dimension_runs.csv")
    assert np.isfinite(summary.nll).all() and summary.coverage.between(0, 1).all()
    tuning = runs[(runs.draw > 1) & (runs.way == "elbo")]
    assert summary.steps[1] == tuning.steps[tuning.nll.idxmin()]
    assert (runs[runs.way == "fixed"].noise_sd == 1).all()
    assert len(list(tmp_path.glob("*.png"))) == 2

    monkeypatch.setattr(experiment, "train", None)  # a second call must not need it
    experiment.main(arguments)
    assert pd.read_csv(tmp_path / "paper_one_dimension.csv").equals(summary)


def test_the_three_points_come_from_the_three_thirds(script):
    for draw in range(20):
        x = script("one_dimension").draw_task(draw)[0]
        assert np.digitize(x, [-2, -2 / 3, 2 / 3, 2]).tolist() == [1, 2, 3]


def test_images_come_from_any_idx_folder(script, tmp_path):
    folder = write_images(tmp_path / "mes données")
    paths = ["--idx", str(folder), "--out", str(tmp_path), "--figures", str(tmp_path)]
    script("images").main([*TINY_IMAGES.split(), "--controls", *paths])
    summary = pd.read_csv(tmp_path / "paper_images_mes données.csv", index_col="name")
    assert np.isfinite(summary.nll).all() and (summary.peak_mb > 10).all()
    for way in ("(b) ELBO", "(c) SNIS"):
        assert summary.learning_rate[way] == 0.05 and summary.error[way] == 0
    assert (tmp_path / "paper_images_mes données.png").exists()


def test_other_images_under_the_same_name_are_not_resumed(script, tmp_path):
    arguments = "--width 2 --seeds 1 --learning-rates 0.05 --tuning-epochs 1"
    arguments = [*arguments.split(), "--epochs", "1", "--out", str(tmp_path)]
    counts = []
    for seed in (1, 2):
        folder = write_images(tmp_path / str(seed) / "mnist", test_seed=seed)
        script("images").main([*arguments, "--idx", str(folder)])
        counts.append(
            pd.read_csv(tmp_path / "paper_images_mnist_runs.csv").scored_on.value_counts()
        )
    assert counts[1]["test"] == 2 * counts[0]["test"]
    assert counts[1]["validation"] == counts[0]["validation"]  # tuning never sees the test images


def test_a_folder_without_images_is_refused(script, tmp_path):
    with pytest.raises(SystemExit, match="IDX"):
        script("images").main(["--idx", str(tmp_path), "--out", str(tmp_path)])


def test_a_diverged_run_is_kept_and_loses_to_any_other(script, tmp_path):
    ways = script("ways")

    def diverge():
        raise FloatingPointError

    recipe, path = ways.Recipe("elbo", 1, 1e9), tmp_path / "runs.csv"
    ways.Results(path).get(recipe, diverge, seed=0)
    assert ways.Results(path).get(recipe, None, seed=0).nll.tolist() == [np.inf]


def test_lecture_09s_verdicts_follow_from_the_saved_runs():
    runs = pd.read_csv(BENCHMARKS / "results" / "paper_one_dimension_runs.csv")
    runs = runs[(runs.draw < 20) & (runs.phase == "vi")]
    settings = list(runs.loc[:, "way":"halves"])
    # The controls have only ten draws.
    runs = runs[runs.groupby(settings).nll.transform("size") == 20]
    runs = runs.assign(long=(runs.steps == 300) & (runs.learning_rate == 0.03))
    nll = runs.pivot(index="draw", columns=["way", "estimator", "long"], values="nll")

    def against_b(way, estimator):
        """The way's gaps in standard errors: tuned, and then the long run."""
        gaps = (nll[way, estimator, n] - nll["elbo", "lrt_pointwise", n] for n in (False, True))
        return [gap.mean() / gap.sem() for gap in gaps]

    assert min(against_b("fixed", "lrt_pointwise")) > 2
    for estimator in ("lrt_pointwise", "lrt_joint"):
        tuned, long = against_b("snis", estimator)
        assert abs(tuned) < 1 and long > 2
