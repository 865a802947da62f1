"""Contact maps: the one type, its readers, pooling and balancing."""
