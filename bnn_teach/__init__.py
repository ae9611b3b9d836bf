"""Bayesian neural networks, written to be read.

import bnn_teach as bt

data = bt.datasets.load("mcycle")
fit = bt.fit_vi(bt.BNN(layers=(1, 32, 1)), data.x, data.y)
low, high = fit.predict(data.x).interval(0.95)
"""

import lazy_loader

# __init__.pyi lists the names. Each loads on first use: the grader needs no maths, and the maths
# needs no matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
