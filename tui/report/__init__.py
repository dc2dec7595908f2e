"""Reports. `content` says what they hold, and a file for each format draws it."""
