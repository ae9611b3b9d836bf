from .approximations import (
    across_the_gap as across_the_gap,
    hmc_paths as hmc_paths,
    laplace_at_the_peak as laplace_at_the_peak,
)
from .choosing_priors import prior_overfitting as prior_overfitting, three_priors as three_priors
from .concrete import concrete_slices as concrete_slices, concrete_splits as concrete_splits
from .digits import (
    digit_prior as digit_prior,
    draw_digit as draw_digit,
    noisy_digits as noisy_digits,
    reject_digits as reject_digits,
    rotate_digit as rotate_digit,
)
from .evidence_gradient import (
    best_hyperparameters as best_hyperparameters,
    importance_sampling as importance_sampling,
    weight_collapse as weight_collapse,
)
from .evidence_lrt import (
    estimator_arrows as estimator_arrows,
    lost_correlation as lost_correlation,
    noise_proposals as noise_proposals,
)
from .exact_posterior import (
    line_posterior as line_posterior,
    occams_razor as occams_razor,
    oring_grid as oring_grid,
)
from .frame import (
    Choice as Choice,
    Explorer as Explorer,
    Handle as Handle,
    Pad as Pad,
    Points as Points,
    Resample as Resample,
    Slider as Slider,
    Toggle as Toggle,
)
from .getting_started import adam_descent as adam_descent
from .loss_to_prior import prior_as_penalty as prior_as_penalty, sgd_path as sgd_path
from .network_diagram import inside_a_network as inside_a_network
from .networks import (
    lrt_curves as lrt_curves,
    motorcycle_fit as motorcycle_fit,
    network_prior as network_prior,
)
from .two_gradients import (
    gradient_clouds as gradient_clouds,
    gradient_race as gradient_race,
    step_gradient as step_gradient,
)
from .variational import (
    elbo_by_hand as elbo_by_hand,
    kl_two_ways as kl_two_ways,
    mean_field_gap as mean_field_gap,
)
from .why_bayes import (
    earthquake_fits as earthquake_fits,
    noise_and_ignorance as noise_and_ignorance,
)
