"""One call at every combination of some parameters, on one machine or many."""
