"""One replica of an inference engine: its memory, step time and scheduler."""
