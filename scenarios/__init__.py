"""The bundled scenarios. Installed as `sim_scenarios`."""
