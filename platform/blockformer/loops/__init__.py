"""Chromatin loops: a band along the diagonal, scanned by a network that was trained on simulations."""
