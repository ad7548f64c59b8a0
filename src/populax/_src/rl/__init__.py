"""The parts of reinforcement learning that know nothing of any one problem."""
