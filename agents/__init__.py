"""Reference agents, written as a user would write them. Installed as `sim_agents`."""
