"""Training: configs, presets and the loop. Plain torch, with no Ray or MLflow."""
