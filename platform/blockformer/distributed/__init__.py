"""Jobs on Ray, tracked in MLflow. No other package imports either."""

import os

# MLflow reads these when it is imported. Without them it contacts its makers.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
