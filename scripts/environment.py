"""What the scripts share: .venv, with a wheel of this checkout installed in it. Any system."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
WHEELS = ROOT / "build" / "wheel"


def run(*command, **variables):
    """Run a command in the checkout, with the programs of .venv first. Exit if it fails."""
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    environment = {**os.environ, "PATH": path, **variables}
    status = subprocess.run(command, cwd=ROOT, env=environment).returncode
    if status:
        sys.exit(status)


def python(*arguments, **variables):
    run(PROGRAMS / "python", *arguments, **variables)


def pip_install(*arguments):
    python("-m", "pip", "install", "--quiet", "--disable-pip-version-check", *arguments)


def create():
    """Make .venv if there is none, with $PYTHON or else with the Python that runs the script."""
    if not shutil.which("pip", path=PROGRAMS):
        run(os.environ.get("PYTHON", sys.executable), "-m", "venv", VENV)


def install(extras=""):
    """Build a wheel, and install it with these extras, which are separated by commas."""
    create()
    # pip would put these in a new place for each build, and everything would be compiled again.
    print("[1/3] Installing the build tools in .venv", flush=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    pip_install(*project["build-system"]["requires"], "ninja")

    # The objects are kept inside .venv, because they are only good for its Python and its Cython.
    print("[2/3] Compiling whatever has changed", flush=True)
    shutil.rmtree(WHEELS, ignore_errors=True)
    WHEELS.mkdir(parents=True)
    python("-c", "import mesonpy; mesonpy.build_wheel('build/wheel', {'build-dir': '.venv/build'})")
    (wheel,) = WHEELS.glob("*.whl")

    print("[3/3] Installing fastreg and its dependencies in .venv", flush=True)
    # Without this, pip would keep an earlier build that has the same version number.
    pip_install("--no-deps", "--force-reinstall", wheel)
    pip_install(f"{wheel}[{extras}]" if extras else wheel)
