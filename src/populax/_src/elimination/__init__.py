"""Model elimination: an equilibrium from few trajectories, when the dynamics are one of some candidates."""
