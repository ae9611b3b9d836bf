"""How a check fails, and the mistakes that several sets have in common."""

import textwrap
from collections.abc import Iterable
from typing import Any, NamedTuple


class CheckFailed(AssertionError):
    """A wrong answer. The message is the mistake's name on one line, then a hint.

    The name is the same for every student who makes the mistake, so that it can be counted.
    """

    def __init__(self, mistake: str, hint: str) -> None:
        super().__init__(mistake, hint)
        self.mistake = mistake
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.mistake}\n{self.hint}"

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback through the check's own code."""
        lines = self.hint.splitlines()
        # An indented line quotes the student's code, and is left as they wrote it.
        paragraphs = (line if line.startswith(" ") else textwrap.fill(line, 88) for line in lines)
        return [f"CheckFailed: {self.mistake}", *paragraphs]


class Mistake(NamedTuple):
    """A misunderstanding, and a hint that points at it without giving the answer."""

    name: str
    hint: str

    def failure(self, *details: str) -> CheckFailed:
        return CheckFailed(self.name, "\n".join([self.hint, *details]))


# Each mistake, with the result that it leads to.
Suspects = Iterable[tuple[Mistake, Any]]


def sd_for_variance(name: str) -> Mistake:
    return Mistake(
        "Variance and sd confused",
        f"{name} is a standard deviation. Your result would be right if it were a variance.",
    )


def variance_returned(what: str) -> Mistake:
    return Mistake(
        "Variance and sd confused", f"You returned a variance for {what}; an sd is asked for."
    )


def sd_returned(what: str) -> Mistake:
    return Mistake(
        "Variance and sd confused", f"You returned an sd for {what}; a variance is asked for."
    )


LOG_VARIANCE_AS_LOG_SD = Mistake(
    "Variance and sd confused",
    "exp(log_variance) is the variance and its root is the sd. You have used one for the other.",
)
MEAN_FOR_SUM = Mistake(
    "Mean for a sum",
    "Independent terms add their log densities. An average in place of the sum makes all of "
    "them together count for as much as one.",
)
CONSTANTS_MISSING = Mistake(
    "Constants missing",
    "Keep each density's normalising constant, 2 pi included. Without them the result cannot be "
    "set beside an evidence, or compared between two values of a hyperparameter.",
)
KL_REVERSED = Mistake(
    "KL reversed",
    "This is what KL(p || q) gives. Variational inference uses KL(q || p), in which the "
    "expectation is under q.",
)
KL_ADDED = Mistake(
    "KL has the wrong sign",
    "Your bound grows as q moves away from the prior. The KL divergence is subtracted.",
)
ENTROPY_MISSING = Mistake(
    "Entropy missing",
    "The term -log q is absent. Without it nothing stops q from shrinking to a point.",
)
N_OVER_B_MISSING = Mistake(
    "N/B missing",
    "The data term is N/B times too small: a batch of B points must estimate the sum over all N.",
)
PRIOR_RESCALED = Mistake(
    "Prior term rescaled",
    "The prior's term occurs once in the objective and does not depend on the batch, so it "
    "needs no estimate. Only the sum over the data is rescaled.",
)
PRIOR_MISSING = Mistake("Prior missing", "The prior has no effect on your result.")
INPUT_NOT_SQUARED = Mistake(
    "Input not squared",
    "A weight is multiplied by its input. What is the variance of h * w, for a constant h?",
)
CORRELATIONS_IGNORED = Mistake(
    "Correlations ignored",
    "You have used only the diagonal of the covariance. The variance of a weighted sum also "
    "depends on how its terms vary together.",
)
WRONG_AXIS = Mistake(
    "Normalised along the wrong axis",
    "Axis 0 holds the samples and axis 1 the data points. For each point, the weights of its "
    "S samples must add up to 1.",
)
DESCENT = Mistake(
    "Descent for ascent", "The objective is to be maximised, and your steps lower it."
)
NOISE_FROZEN = Mistake(
    "Same noise at every step",
    "Every step drew the same random numbers, so the parameters fit that one draw. Pass on the "
    "generator you were given; do not seed a new one in the loop.",
)
PRECISION_RETURNED = Mistake(
    "Precision for a covariance",
    "You returned the inverse of what is asked for. More data should make it smaller.",
)
N_FOR_N_OVER_B = Mistake(
    "N for N/B",
    "The data term is B times too large. The factor N is for a batch of one point; your batch "
    "already sums B of them.",
)
KL_OFFSET = Mistake(
    "Constants missing", "You are out by a constant. Is your KL divergence 0 when q is the prior?"
)
SDS_ADDED = Mistake(
    "Sds added", "Independent sources of randomness add their variances, not their sds."
)
SECOND_MOMENT = Mistake(
    "Second moment for a variance", "A variance is the mean square less the square of the mean."
)
SUM_OVER_SAMPLES = Mistake(
    "Sum over samples",
    "The S samples estimate one expectation. More of them should not make it larger.",
)
AVERAGED_TWICE = Mistake(
    "Averaged twice",
    "Your result is S times too small. Normalised weights add up to 1, so their weighted sum is "
    "already an average.",
)
UNWEIGHTED = Mistake(
    "Importance weights ignored",
    "This is a plain average over the samples. They were not drawn from the posterior, so they "
    "must not count equally.",
)
