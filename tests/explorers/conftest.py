from functools import cache
from itertools import islice

import nbformat
import pytest

from bnn_teach import explorers
from bnn_teach._classroom.stills import is_explorer
from bnn_teach._files import shipped_notebooks
from tools.contact_sheet import built_in


def lecture(number):
    return next(shipped_notebooks().glob(f"lectures/{number}_*.ipynb"))


def count_in(number):
    cells = nbformat.read(lecture(number), 4).cells
    return sum(is_explorer(output) for cell in cells for output in cell.get("outputs", []))


FACTORIES = [name for name in explorers.__all__ if name.islower()]
# These notebooks build their own.
IN_LECTURES = [
    pytest.param(f"{number}-{index}", marks=pytest.mark.classroom)
    for number in ("09", "13", "14", "15", "16")
    for index in range(count_in(number))
]


@pytest.fixture(scope="session")
def from_defaults():
    """Turn an explorer into a function from the controls that differ to its result."""

    def wrap(explorer):
        defaults = explorer.values
        return lambda **values: explorer.set(**defaults | values).result

    return wrap


@pytest.fixture(scope="session")
def built_in_lecture():
    """The explorers that a lecture's own cells make, by its number. No later cell is run."""
    return cache(lambda number: list(islice(built_in(lecture(number)), count_in(number))))


@pytest.fixture(scope="module", params=[*FACTORIES, *IN_LECTURES])
def scene(request, built_in_lecture):
    """Each explorer of the seventeen lectures in turn."""
    if request.param in FACTORIES:
        return getattr(explorers, request.param)()._scene
    number, index = request.param.split("-")
    return built_in_lecture(number)[int(index)]._scene
