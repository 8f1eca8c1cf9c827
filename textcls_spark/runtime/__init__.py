"""Array types, caching, threads, progress and kernel compilation."""
