"""Questions about a game's parameters, answered by gradients through its equilibrium."""
