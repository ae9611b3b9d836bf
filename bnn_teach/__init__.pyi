from . import (
    adam as adam,
    arrays as arrays,
    beyond as beyond,
    datasets as datasets,
    elbo as elbo,
    explorers as explorers,
    gaussian as gaussian,
    homework as homework,
    hyperprior as hyperprior,
    joint as joint,
    last_layer as last_layer,
    layers as layers,
    likelihoods as likelihoods,
    linear as linear,
    metrics as metrics,
    network as network,
    plots as plots,
    predictive as predictive,
    priors as priors,
    proposal as proposal,
    snis as snis,
    train as train,
)
from ._fits.collapsed import fit_collapsed as fit_collapsed
from ._fits.formulas import using as using
from ._fits.hmc import fit_hmc as fit_hmc
from ._fits.laplace import fit_laplace as fit_laplace
from ._fits.loading import load as load
from ._fits.map import fit_ensemble as fit_ensemble, fit_map as fit_map
from ._fits.own_method import from_samples as from_samples, log_joint as log_joint
from ._fits.prior import evidence_gradient as evidence_gradient, fit_prior as fit_prior
from ._fits.vi import elbo_gradient as elbo_gradient, fit_vi as fit_vi
from .explorers.setup_check import check_setup as check_setup
from .gaussian import MeanField as MeanField
from .hyperprior import Hyperprior as Hyperprior
from .likelihoods import (
    Bernoulli as Bernoulli,
    Categorical as Categorical,
    Gaussian as Gaussian,
    Heteroscedastic as Heteroscedastic,
    Likelihood as Likelihood,
    Poisson as Poisson,
    StudentT as StudentT,
)
from .network import BNN as BNN
