"""Run a list of cells under nbval, within limits.

pool, run   in the command's process: a kernel for each notebook, and another after each stop
judge       nbval, which sends each cell to the kernel and gives the verdict
watch       the limits, and whose fault it is when one is reached
starter     a process with no secrets, from which each kernel starts
confine     what a kernel may touch; `probe` proves it
kernel      an ipykernel, where the student's code runs
"""
