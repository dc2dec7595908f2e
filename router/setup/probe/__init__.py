"""The probes of `breakeven check`, which find faults in a set-up before they are mistaken for a bad model."""
