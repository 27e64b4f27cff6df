"""`python -m fastreg script.py [args]` runs a script with fastreg in `sklearn.linear_model`."""

import builtins
import sys
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import sklearn
from sklearn import linear_model

import fastreg

USAGE = """\
usage: python -m fastreg script.py [args]

Run a script with fastreg's estimators in place of those in sklearn.linear_model."""
BAD_COMMAND = 2  # Python's own exit status when it has no script to run
# These build on linear models. Imported before the swap, they keep scikit-learn's own.
DEPENDENTS = ("sklearn.compose", "sklearn.decomposition", "sklearn.ensemble")


def swap_linear_models() -> None:
    """Install a copy of the module, so that our estimators still reach the original."""
    for name in DEPENDENTS:
        import_module(name)
    swapped = ModuleType(linear_model.__name__)
    vars(swapped).update(vars(linear_model))
    for name in set(fastreg.__all__) & set(linear_model.__all__):
        setattr(swapped, name, getattr(fastreg, name))
    sys.modules[swapped.__name__] = sklearn.linear_model = swapped


def run_as_main(script: Path, source: bytes) -> None:
    """Unlike with `runpy`, the script stays `__main__` for its threads and exit handlers."""
    module = ModuleType("__main__")
    loader = SourceFileLoader("__main__", str(script))
    vars(module).update(__file__=str(script), __builtins__=builtins, __loader__=loader)
    sys.modules["__main__"] = module
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    exec(compile(source, script, "exec"), vars(module))


def main(arguments: list[str]) -> int:
    if not arguments:
        print(USAGE, file=sys.stderr)
        return BAD_COMMAND
    if arguments[0] in ("-h", "--help"):
        print(USAGE)
        return 0
    script = Path(arguments[0]).absolute()
    try:
        source = script.read_bytes()
    except OSError as error:
        print(f"fastreg: can't open {arguments[0]!r}: {error.strerror}\n{USAGE}", file=sys.stderr)
        return BAD_COMMAND
    swap_linear_models()
    sys.argv = arguments
    run_as_main(script, source)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
