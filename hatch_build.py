"""Compile the forest's kernels while the package is built, so that no first run waits for that.

numba does the compiling, so no C compiler is needed. The wheel still suits any system: on another
than the one that built it, the forest compiles on first use.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MACHINE_CODE = "mlassess/forest/machine_code"


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        if version == "editable":
            folder = Path(self.root, MACHINE_CODE)
            shutil.rmtree(folder, ignore_errors=True)
        else:
            folder = Path(self.scratch.name)
            build_data["force_include"][str(folder)] = MACHINE_CODE
        command = [sys.executable, "-m", "mlassess.forest.compiler", str(folder)]
        if subprocess.run(command, cwd=self.root).returncode:  # Other models can do without it.
            self.app.display_warning("The forest did not compile, and will try again on first use.")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
