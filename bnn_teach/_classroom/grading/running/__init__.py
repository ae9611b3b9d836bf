"""Run a list of cells under nbval, within limits.

pool        in the command's process: hands jobs to workers
worker      a process with no secrets in its environment; starts and watches each kernel
kernel      a process with IPython's shell, where the student's code runs
judge       in the worker: nbval, which gives the verdict on what each cell showed
watch       the limits, and whose fault it is when one is reached
machine     how many workers fit, and which libraries have been tried
"""
