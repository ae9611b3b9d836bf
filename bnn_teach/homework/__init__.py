"""The homework's checks: one module for each set, one check for each exercise.

Every check is called as ``check_NAME(answer, *, seed=0, sizes=None)``. It tries ``answer`` on
random problems drawn from ``seed``, one for each entry of ``sizes``. It prints one line if the
answer is right, and otherwise raises `CheckFailed`, which names the mistake.

`check`, `compare` and `Mistake` make such checks: see docs/writing-exercises.md.
"""

from bnn_teach.homework.checking import check, compare
from bnn_teach.homework.mistakes import CheckFailed, Mistake
from bnn_teach.homework.scoring import optional, show_score

__all__ = ["CheckFailed", "Mistake", "check", "compare", "optional", "show_score"]
