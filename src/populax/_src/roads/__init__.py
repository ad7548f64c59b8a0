"""Static traffic assignment on road networks: equilibrium, optimum and tolls. NumPy and SciPy only."""
