"""The Coxian distribution, and the kernels that tabulate and fit it."""
