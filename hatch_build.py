"""Compile the forest's kernels while the package is built, so that no first run waits for that.

numba does the compiling, so no C compiler is needed. The code suits one system and kind of
processor, and any Python. With MLASSESS_PURE=1 the wheel holds none, and compiles on first use.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

MACHINE_CODE = "mlassess/forest/machine_code"


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        if os.environ.get("MLASSESS_PURE") == "1":
            return
        if version == "editable":
            folder = Path(self.root, MACHINE_CODE)
            shutil.rmtree(folder, ignore_errors=True)
        else:
            folder = Path(self.scratch.name)
            build_data["force_include"][str(folder)] = MACHINE_CODE
            build_data["tag"] = f"py3-none-{next(iter(platform_tags()))}"
            build_data["pure_python"] = False
        command = [sys.executable, "-m", "mlassess.forest.compiler", str(folder)]
        if subprocess.run(command, cwd=self.root).returncode:
            self.app.abort(
                "The forest did not compile; the cause is above. To install without its machine "
                "code, set MLASSESS_PURE=1."
            )

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
