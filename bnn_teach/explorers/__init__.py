"""The slider panels: one small frame, and one file of explorers for each lecture.

Each lower-case name is a function that returns an `Explorer`. Make it a cell's last line.
"""

from bnn_teach.explorers.approximations import across_the_gap, hmc_paths, laplace_at_the_peak
from bnn_teach.explorers.choosing_priors import prior_overfitting, three_priors
from bnn_teach.explorers.concrete import concrete_slices, concrete_splits
from bnn_teach.explorers.digits import (
    digit_prior,
    draw_digit,
    noisy_digits,
    reject_digits,
    rotate_digit,
)
from bnn_teach.explorers.evidence_gradient import (
    best_hyperparameters,
    importance_sampling,
    weight_collapse,
)
from bnn_teach.explorers.evidence_lrt import estimator_arrows, lost_correlation, noise_proposals
from bnn_teach.explorers.exact_posterior import line_posterior, occams_razor, oring_grid
from bnn_teach.explorers.frame import (
    Choice,
    Explorer,
    Handle,
    Pad,
    Points,
    Resample,
    Slider,
    Toggle,
)
from bnn_teach.explorers.getting_started import adam_descent
from bnn_teach.explorers.loss_to_prior import prior_as_penalty, sgd_path
from bnn_teach.explorers.networks import lrt_curves, motorcycle_fit, network_prior
from bnn_teach.explorers.two_gradients import gradient_clouds, gradient_race, step_gradient
from bnn_teach.explorers.variational import elbo_by_hand, kl_two_ways, mean_field_gap
from bnn_teach.explorers.why_bayes import earthquake_fits, noise_and_ignorance

__all__ = ["Choice", "Explorer", "Handle", "Pad", "Points", "Resample", "Slider", "Toggle"]
__all__ += ["adam_descent"]
__all__ += ["earthquake_fits", "noise_and_ignorance"]
__all__ += ["kl_two_ways", "elbo_by_hand", "mean_field_gap"]
__all__ += ["gradient_clouds", "gradient_race", "step_gradient"]
__all__ += ["network_prior", "lrt_curves", "motorcycle_fit"]
__all__ += ["best_hyperparameters", "importance_sampling", "weight_collapse"]
__all__ += ["lost_correlation", "estimator_arrows", "noise_proposals"]
__all__ += ["prior_as_penalty", "sgd_path"]
__all__ += ["line_posterior", "occams_razor", "oring_grid"]
__all__ += ["three_priors", "prior_overfitting"]
__all__ += ["digit_prior", "rotate_digit", "draw_digit", "noisy_digits", "reject_digits"]
__all__ += ["hmc_paths", "laplace_at_the_peak", "across_the_gap"]
__all__ += ["concrete_slices", "concrete_splits"]
