"""Seeded random scenarios: the questions that the recorder puts to the scheduler."""
