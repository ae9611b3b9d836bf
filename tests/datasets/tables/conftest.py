import re

import matplotlib.pyplot as plt
import nbformat
import pytest

from bnn_teach._files import shipped_notebooks
from bnn_teach.datasets import read_table


@pytest.fixture
def save(tmp_path):
    def save(content, name="mes données.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode("utf-8") if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda content, target="y", **options: read_table(
        save(content), target=target, **options
    )


@pytest.fixture
def template(tmp_path, monkeypatch):
    """Run lecture 12's template as a student would, with some of its settings changed."""
    lecture = nbformat.read(
        shipped_notebooks() / "lectures" / "12_your_own_data.ipynb", as_version=4
    )
    code = [cell.source for cell in lecture.cells if cell.cell_type == "code"]
    first = next(i for i, source in enumerate(code) if source.startswith("FILE = "))
    definitions = re.findall(r"(?ms)^def (?:deal|multiplier)\(.*?(?=^\S)", "\n".join(code))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", plt.close)

    def run(reader=(), **settings):
        names = {"display": print}
        with plt.rc_context():
            exec("\n".join([code[0], *definitions, code[first]]), names)
            names["READER"].update(reader)
            exec("\n".join(code[first + 1 :]), names | settings)

    return run
