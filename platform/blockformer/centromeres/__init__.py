"""Centromeres: locate with the network, refine on the counts, judge each call."""
