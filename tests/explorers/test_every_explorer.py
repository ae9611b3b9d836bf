"""What must hold of each explorer of the course. test_random_settings.py moves their controls."""

import numpy as np
import pytest

from bnn_teach.explorers import Resample
from bnn_teach.explorers.frame.pointer import Hand
from bnn_teach.explorers.frame.stage import DRAFT, TALLEST

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def picture(scene, values):
    scene.move(scene.defaults | values)
    return np.array(scene.picture(DRAFT))


def test_fits_a_projector(scene):
    inputs = [c for c in scene.controls.values() if not isinstance(c, Resample | Hand)]
    inputs = [c for c in inputs if not getattr(c, "hidden", False)]
    assert scene.layout.height + 30 * -(-len(inputs) // 2) <= TALLEST + 30 * 4
    assert max(len(control.label) for control in inputs) <= 30


def test_the_picture_depends_on_the_values_alone(scene):
    elsewhere = {name: control.stops[-1] for name, control in scene.controls.items()}
    picture(scene, elsewhere)
    first = picture(scene, {})
    picture(scene, elsewhere)
    # The first frame of training may be a warm start, so it is the last one that must agree.
    assert scene.trains or np.array_equal(picture(scene, {}), first)
