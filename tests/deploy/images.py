"""Run the Dockerfile's build stages without Docker: each in a folder that stands for its root."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.deploy.tools import ROOT

# Compiling every module of torch would take minutes, and only PyPI's build of it is cached.
# TensorRT is gigabytes, so its small edition stands in.
BUILD_ARGS = {"UV_COMPILE_BYTECODE": "0", "TORCH_BACKEND": "", "TENSORRT": "tensorrt-rtx"}


def stages():
    """Each stage's parent and instructions, by name."""
    found = {}
    for verb, rest in re.findall(r"^([A-Z]+) (.*)", (ROOT / "docker/Dockerfile").read_text().replace("\\\n", ""), re.M):
        if verb == "FROM":
            parent, _, name = rest.split()
            found[name] = (parent, [])
        else:
            found[name][1].append((verb, rest))
    return found


class Images:
    def __init__(self, folder):
        self._folder, self._stages, self._built = folder, stages(), {}
        subprocess.run([sys.executable, "-m", "venv", folder / "base"], check=True)

    def bin(self, target):
        """The folder of programs that an image copies from its build stage."""
        [stage] = re.findall(r"--from=(\S+) /opt/oxycline ", " ".join(rest for _, rest in self._stages[target][1]))
        if stage not in self._built:
            self._build(stage)
            [packages] = (self._folder / stage).glob("opt/oxycline/lib/*/site-packages")
            _lend_bytecode(packages)
        return self._folder / stage / "opt/oxycline/bin"

    def _build(self, stage):
        if stage in self._built:
            return self._built[stage]
        (parent, instructions), root = self._stages[stage], self._folder / stage
        variables = dict(self._build(parent)) if parent in self._stages else {}
        if parent in self._stages:
            shutil.copytree(self._folder / parent, root, symlinks=True, copy_function=os.link)

        def rooted(text):
            return re.sub(r"(?<![\w.])/(opt|src)\b", lambda match: f"{root}{match[0]}", text)

        for verb, rest in instructions:
            if verb == "ARG":
                variables[rest.split("=")[0]] = BUILD_ARGS[rest.split("=")[0]]
            elif verb == "ENV":
                variables |= dict(pair.split("=", 1) for pair in shlex.split(rest))
            elif verb == "WORKDIR":
                assert rest == "/src"
                (root / "src").mkdir(parents=True)
            elif verb == "COPY":
                _copy(rest.split()[:-1], root / "src")
            else:
                assert verb == "RUN"
                # The machine's own way to its package index stays; this checkout and its venv do not.
                env = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "VIRTUAL_ENV")}
                env |= {"PATH": f"{self._folder}/base/bin:{os.defpath}"}
                env |= {key: rooted(value) for key, value in variables.items()}
                subprocess.run(["sh", "-c", rooted(rest)], cwd=root / "src", env=env, check=True)
        self._built[stage] = variables
        return variables


def _copy(names, destination):
    context = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    for name in context if names == ["."] else names:
        assert name in context
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, destination / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, destination)


def _lend_bytecode(packages):
    """What this environment has compiled already. Python checks each file against its source before using it."""
    ours = Path(sysconfig.get_path("purelib"))
    for folder, _, _ in os.walk(packages):
        for compiled in (ours / Path(folder).relative_to(packages)).glob("__pycache__/*.pyc"):
            Path(folder, "__pycache__").mkdir(exist_ok=True)
            shutil.copyfile(compiled, Path(folder, "__pycache__", compiled.name))
