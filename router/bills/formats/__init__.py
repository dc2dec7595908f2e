"""One reader for each kind of export. Each turns a row into charges."""
