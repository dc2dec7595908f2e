"""Go back over stored answers, to grade them again or to label them."""
