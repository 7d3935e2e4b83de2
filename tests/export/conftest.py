import os

# Neither library may report these tests to its makers. Commands and servers inherit this.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
os.environ |= {"DO_NOT_TRACK": "true", "no_proxy": "127.0.0.1"}
