"""Label noise detection: the default noise model and the class-density rule."""
