"""`check_setup`, the first cell of the course: does this installation work, and if not, why?"""

import datetime
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Any

INSTALL_AGAIN = "Run the README's install command again, and start Jupyter with `bnn-teach lab`."
WAITING = """Python is ready. Now waiting for the browser to answer...
If this message is still here when every cell has finished, the sliders will not work:
 1. Reload the page, and run this cell again.
 2. If that fails, close Jupyter and start it with `bnn-teach lab`, which brings its own widgets.
 3. In Colab or an editor, allow custom widgets when it asks."""


def check_setup() -> None:
    """Try the maths, the pictures, the homework's checker and the widgets, and say what works."""
    trials = {
        "The maths": _try_maths,
        "Drawing": lambda: import_module("bnn_teach.explorers").adam_descent(),
        "The homework's checker": lambda: import_module("nbval.plugin"),
    }
    for part, trial in trials.items():
        try:
            trial()
        except Exception as error:
            print(f"{part} does not work: {type(error).__name__}: {error}\n{INSTALL_AGAIN}")
            return
    if not hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        print("Python is ready. To try the sliders too, run this in a notebook.")
        return
    _try_widgets()


def _try_maths() -> None:
    import numpy as np
    from autograd import grad

    from bnn_teach import BNN, Gaussian, datasets, log_joint

    data, weights = datasets.load("mcycle").standardized(), [np.zeros((2, 1))]
    line = BNN((1, 1), likelihood=Gaussian(1.0))
    slope = grad(log_joint, 1)(line, weights, data.x, data.y)
    if not np.isclose(slope[0][0, 0], data.x[:, 0] @ data.y):
        raise ArithmeticError("a gradient differs from its exact value")


def _try_widgets() -> None:
    """Only the browser's own reply turns the advice into good news."""
    from anywidget import AnyWidget
    from IPython.display import display

    class Echo(AnyWidget):
        _esm = "export default { render({ model }) { model.send({}); } };"

    def hear(*_: Any) -> None:
        news = (
            "Your set-up works: the maths, the pictures, the sliders and the homework's checker.\n"
            f"Checked on {datetime.datetime.now():%Y-%m-%d at %H:%M}, with bnn-teach "
            f"{version('bnn-teach')} and Python {platform.python_version()} on {platform.system()}."
        )
        verdict.update({"text/plain": news}, raw=True)
        probe.update({"text/plain": ""}, raw=True)  # a saved widget would reopen as an error

    echo = Echo()
    echo.on_msg(hear)
    verdict = display({"text/plain": WAITING}, raw=True, display_id=True)
    data, metadata = echo._repr_mimebundle_() or ({}, {})
    probe = display(data | {"text/plain": ""}, metadata=metadata, raw=True, display_id=True)
