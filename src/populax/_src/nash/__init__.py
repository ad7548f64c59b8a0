"""Equilibrium solvers: each a small init and update pair that the driver runs."""
