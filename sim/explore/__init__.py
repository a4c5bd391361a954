"""Searches fault schedules for safety violations, and shrinks what it finds to a scenario."""
