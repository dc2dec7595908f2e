"""Send a file of requests to the baseline and the candidates, to compare their quality."""
