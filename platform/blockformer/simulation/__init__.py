"""Simulators. Each is a settings object whose `simulate(rng, samples)` returns one `Batch`."""
