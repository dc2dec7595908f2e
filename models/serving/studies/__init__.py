"""Questions put to the serving model: predict a benchmark, pick a layout, compare systems."""
