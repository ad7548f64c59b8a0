"""N agents: simulators by counts and by agent, `px.simulate` and `px.nash_gap`."""
