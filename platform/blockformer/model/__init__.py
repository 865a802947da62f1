"""The networks: features, patching, positional encodings, the encoder, heads and saved models."""
