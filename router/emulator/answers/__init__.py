"""Where the text of an emulated reply comes from."""
