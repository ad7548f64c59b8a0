"""What a user declares, and how it is read into programs that the engine can run."""
