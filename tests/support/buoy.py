"""The command as on a buoy: only the base install can be imported, and the clock is behind by what a file says."""

import os
import sys
import time
from pathlib import Path

EXTRAS = ("torch", "onnx", "scipy", "matplotlib", "timm", "xarray", "pandas", "sklearn", "av", "PIL")


class BaseInstall:
    @staticmethod
    def find_spec(name, path, target=None):
        if name in EXTRAS:
            raise ModuleNotFoundError(name=name)


if __name__ == "__main__":
    sys.meta_path.insert(0, BaseInstall)
    if behind := os.environ.get("CLOCK_BEHIND"):
        time.time_ns = lambda real=time.time_ns: real() - 1000 * int(Path(behind).read_bytes())

    from oxycline_cli.main import main

    main()
