"""MathJax 3.2.2 (Apache 2.0), for pages that typeset as JupyterLab does, with no network.

The files are from es5/ of the npm package `mathjax`, unchanged.
"""

from pathlib import Path

from bnn_teach._files import write

HERE = Path(__file__).parent


def copy_mathjax(folder: Path) -> None:
    """Into `folder`/mathjax."""
    for path in (HERE / "LICENSE", *HERE.rglob("*.js"), *HERE.rglob("*.woff")):
        copy = folder / "mathjax" / path.relative_to(HERE)
        if not (copy.exists() and copy.stat().st_size == path.stat().st_size):
            write(copy, path.read_bytes())
