"""The `fit_*` functions: they check the input, choose defaults, run a method, warn and save.

Each has a file: map, vi, prior, collapsed, laplace, hmc. They share `problem` (the data), `choice`
(what was not stated), `loop` and `result`. The formulas are in the folder above, and `fast` holds
their quicker twins.
"""
