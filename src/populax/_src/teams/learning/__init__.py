"""MFT-RL: single-agent reinforcement learning for the coordinator of a team."""
