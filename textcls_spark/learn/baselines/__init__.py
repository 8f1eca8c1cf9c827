"""Published methods: B-ME, topic correlation analysis and Tr_LSA."""
