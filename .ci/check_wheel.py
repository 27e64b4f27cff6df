"""Fails unless a wheel holds the Python files and stubs of src, its compiled modules, and no more.

Usage: python .ci/check_wheel.py WHEEL
"""

import re
import sys
from pathlib import Path
from zipfile import ZipFile

SRC = Path(__file__).parents[1] / "src"
# The ending of a compiled module on any system, such as ".cp314-win_amd64.pyd".
ENDING = re.compile(r"\.[\w-]+\.(so|pyd)$")
COMPILED = ".compiled"


def expected_files():
    plain = [*SRC.rglob("*.py"), *SRC.rglob("*.pyi"), SRC / "fastreg" / "py.typed"]
    compiled = [source.with_suffix(COMPILED) for source in SRC.rglob("*.pyx")]
    return {path.relative_to(SRC).as_posix() for path in plain + compiled}


def shipped_files(wheel):
    """Less the metadata, and the module that Cython generates from no source of ours."""
    with ZipFile(wheel) as archive:
        names = [ENDING.sub(COMPILED, name) for name in archive.namelist()]
    ignored = ("/", f"/cython_shared{COMPILED}")
    return {name for name in names if ".dist-info/" not in name and not name.endswith(ignored)}


if __name__ == "__main__":
    expected, shipped = expected_files(), shipped_files(sys.argv[1])
    faults = [f"The wheel lacks {name}" for name in sorted(expected - shipped)]
    faults += [f"The wheel should not hold {name}" for name in sorted(shipped - expected)]
    if faults:
        sys.exit("\n".join(faults))
    print(f"The wheel holds the {len(expected)} files that it should.")
