"""The manual's table of defaults is what today's package gives."""

import importlib
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.long
@pytest.mark.parametrize("name", ["mcycle", "iris"])
def test_the_first_split_of_a_small_table_gives_the_saved_scores(name, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    defaults = importlib.import_module("defaults")
    saved = pd.read_csv(BENCHMARKS / "results" / "defaults.csv").set_index(defaults.KEYS)
    for method in defaults.methods_for(name):
        found = defaults.score(None, name, method, 0)["log_likelihood"]
        assert found == approx(saved.log_likelihood[name, method, 0], abs=0.03)
