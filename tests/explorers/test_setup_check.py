import sys

import bnn_teach as bt


def test_outside_a_notebook_it_does_not_vouch_for_the_sliders(capsys):
    bt.check_setup()
    assert capsys.readouterr().out.startswith("Python is ready. To try the sliders")


def test_a_part_that_is_missing_is_named_with_what_to_do(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "nbval.plugin", None)
    bt.check_setup()
    said = capsys.readouterr().out
    assert said.startswith("The homework's checker does not work") and "install command" in said
