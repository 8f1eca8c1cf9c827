"""Transfer learning from a labeled source domain: adaptation and negative-transfer checks."""
