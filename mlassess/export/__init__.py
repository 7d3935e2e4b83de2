"""A run's model in the forms that other programs take: ONNX, and MLflow."""
