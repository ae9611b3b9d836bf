"""An answer that leans on the package is flagged, however it gets there."""

import pytest

from bnn_teach._classroom.grading.assignment import Assignment
from bnn_teach._classroom.grading.master import read_master
from bnn_teach._classroom.grading.notebook import parse_notebook
from bnn_teach._classroom.grading.rebuild import rebuild

ELBO = "bnn_teach.linear.elbo"
CALL = "def root(x):\n    return {}(x)"


def borrowed(kit, before, answer, master=None):
    assignment = Assignment(
        master or kit.path, read_master(master or kit.path), timeout=30, memory=2000
    )
    draft = kit.solved(root=answer, choice="choice = 'b' if root(1) else 'a'")
    draft.after("setup", before)
    notebook = parse_notebook(draft.text().encode())
    return assignment.borrowed(rebuild(assignment.template, notebook).steps)


@pytest.mark.parametrize(
    ("before", "answer", "use"),
    [
        ("import bnn_teach as bt", CALL.format("bt.linear.elbo"), ELBO),
        ("import bnn_teach.linear", CALL.format(ELBO), ELBO),
        ("from bnn_teach import linear as L", CALL.format("L.elbo"), ELBO),
        ("from bnn_teach.linear import elbo as e", CALL.format("e"), ELBO),
        ("from bnn_teach.linear import *", CALL.format("elbo"), ELBO),
        ("", "from bnn_teach.linear import elbo as root", ELBO),
        ("import bnn_teach as bt", "root = bt.linear.elbo", ELBO),
        (
            "import bnn_teach as bt\nhelper = lambda x: bt.linear.elbo(x)",
            CALL.format("helper"),
            ELBO,
        ),
        ("", "def root(x):\n    import bnn_teach as b\n    return b.linear.elbo(x)", ELBO),
        ("import bnn_teach as bt", CALL.format("getattr(bt.linear, 'elbo')"), "bnn_teach.linear"),
        ("", CALL.format("__import__('bnn_teach').fit_vi"), "bnn_teach"),
        (
            "from bnn_teach.homework import hw2 as hw",
            CALL.format("hw.oracles.kl"),
            "bnn_teach.homework.hw2.oracles.kl",
        ),
    ],
)
def test_flagged(kit, before, answer, use):
    assert borrowed(kit, before, answer) == {"root": [use]}


@pytest.mark.parametrize(
    "answer",
    [
        CALL.format("math.sqrt") + "\nprint(root(2), bt.linear.elbo(2))",
        CALL.format("bt.linear.elbo") + "\n" + CALL.format("math.sqrt"),
        "def root(bt):\n    '''Unlike bnn_teach.linear.elbo.'''\n    return bt.real**0.5",
        "def root(x):\n    bt.plots.use_style()\n    return x**0.5",
    ],
)
def test_not_flagged(kit, answer):
    assert borrowed(kit, "import bnn_teach as bt", answer) == {}


def test_what_the_masters_solution_uses_is_allowed(kit, tmp_path):
    master = kit.master()
    master["root"] = "import bnn_teach\n" + CALL.format("bnn_teach.MeanField")
    path = master.save(tmp_path / "hw.ipynb")
    assert borrowed(kit, "import bnn_teach as bt", CALL.format("bt.MeanField"), path) == {}
