"""The refusal of what ONNX cannot express."""

from mlassess.errors import UserError


class Inexpressible(UserError):
    def __init__(self, what: str) -> None:
        super().__init__(f"ONNX cannot express {what}. Export this run with --format mlflow.")
