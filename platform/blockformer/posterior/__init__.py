"""Posteriors for centromere positions, by SMC-ABC or neural posterior estimation."""
