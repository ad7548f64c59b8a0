"""Training both teams of a contest, or one against a frozen other."""
