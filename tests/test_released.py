"""Whatever was written against a release still runs. Never rewrite a list in `released`."""

import json
import sys
from importlib import import_module
from pathlib import Path

import pytest

import bnn_teach as bt
from bnn_teach._kit.old_paths import MOVED
from tools.public_surface import surface

FOLDER = Path(__file__).parent / "released"
RELEASES = sorted(FOLDER.glob("*.json"))
# These defaults became None, which gives the old value in every call that was possible before.
CHOSEN_LATER = {"KEYWORD_ONLY estimator='lrt'", "KEYWORD_ONLY kl_warmup=0.5"}
# The twins are now asked for. Both paths give the same fit, to rounding in float64.
FAST_THEN, FAST_NOW = "KEYWORD_ONLY fast=True", "KEYWORD_ONLY fast=False"


def accepts(now, then):
    """Whether every call that suited the parameters `then` means the same `now`."""
    then = [p.partition("=")[0] + "=None" if p in CHOSEN_LATER else p for p in then]
    then = [FAST_NOW if p == FAST_THEN else p for p in then]
    bare = [p.partition("=")[0] for p in now]
    kept = all(p in now or p in bare for p in then)
    optional = all("=" in p or p in then or p.startswith("VAR_") for p in now)
    positional = [p.partition("=")[0] for p in then if p.startswith("POSITIONAL")]
    return kept and optional and bare[: len(positional)] == positional


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_released_names_signatures_and_flags_are_kept(release):
    then, now = json.loads(release.read_text(encoding="utf-8")), surface()
    assert sorted(then.keys() - now.keys()) == []
    assert {name: now[name] for name in then if not accepts(now[name], then[name])} == {}


def test_of_the_second_releases_signatures_only_the_default_of_fast_differs():
    then, now = json.loads((FOLDER / "2bfdcc0.json").read_text(encoding="utf-8")), surface()
    assert len(then) == 476
    assert {p for name in then for p in set(then[name]) - set(now[name])} == {FAST_THEN}


@pytest.mark.parametrize(
    "now",
    [
        ["POSITIONAL a"],
        ["POSITIONAL a", "POSITIONAL b=2"],
        ["POSITIONAL b=1", "POSITIONAL a"],
        ["POSITIONAL a", "POSITIONAL b=1", "KEYWORD_ONLY c"],
    ],
)
def test_a_break_is_noticed(now):
    assert not accepts(now, ["POSITIONAL a", "POSITIONAL b=1"])


@pytest.mark.parametrize(
    "old, name",
    [
        ("cli", "main"),
        ("stills", "_jupyter_server_extension_points"),
        ("inference.adam", "adam_step"),
        ("inference.elbo", "score_function"),
        ("inference.diagnostics", "r_hat"),
        ("inference.fits.metrics", "reliability"),
        ("model.layers", "lrt_layer"),
    ],
)
def test_an_old_path_gives_the_module_that_took_its_place(old, name):
    module = import_module(f"bnn_teach.{old}")
    assert callable(getattr(module, name))
    assert module is sys.modules[module.__name__] and module.__name__ != f"bnn_teach.{old}"


def test_every_old_path_leads_somewhere_and_no_other_does():
    assert [import_module(old).__name__ for old in MOVED] == list(MOVED.values())
    with pytest.raises(ModuleNotFoundError):
        import_module("bnn_teach.inference.nothing")


def test_the_modules_that_the_manual_names_can_be_imported_from():
    from bnn_teach.linear import posterior
    from bnn_teach.metrics import rmse

    assert (rmse, posterior) == (bt.metrics.rmse, bt.linear.posterior)
