"""Independent learners among N players, each with its own table and a partial view."""
