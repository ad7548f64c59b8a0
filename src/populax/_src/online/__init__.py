"""The online learner, which finds an equilibrium from samples alone."""
