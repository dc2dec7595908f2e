"""Everything that a person sees: commands, the dashboard and reports."""
