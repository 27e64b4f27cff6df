"""`python -m fastreg script.py [args]` runs a script with fastreg in `sklearn.linear_model`."""

import builtins
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

USAGE = """\
usage: python -m fastreg script.py [args]

Run a script with fastreg's estimators in place of those in sklearn.linear_model."""
BAD_COMMAND = 2  # This is Python's own exit status when it has no script to run.
# These build on linear models. Imported before the swap, they keep scikit-learn's own.
DEPENDENTS = ("sklearn.compose", "sklearn.decomposition", "sklearn.ensemble")


def swap_linear_models() -> None:
    """Install a copy of the module, so that our estimators still reach the original."""
    import sklearn
    from sklearn import linear_model

    import fastreg

    for name in DEPENDENTS:
        import_module(name)
    swapped = ModuleType(linear_model.__name__)
    vars(swapped).update(vars(linear_model))
    for name in set(fastreg.__all__) & set(linear_model.__all__):
        setattr(swapped, name, getattr(fastreg, name))
    sys.modules[swapped.__name__] = sklearn.linear_model = swapped


class SwapFinder(MetaPathFinder):
    """Waits for the script to import scikit-learn or fastreg.

    Waiting for `sklearn.linear_model` itself would swap it under the half-imported module that
    asked for it, which may be one of ours or of `DEPENDENTS`.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ("sklearn", "fastreg"):
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (other.find_spec(name, path, target) for other in others)), None)
        if spec and spec.loader:
            spec.loader = SwapLoader(spec.loader, self)
        return spec


class SwapLoader(Loader):
    """Loads a package as usual, and then swaps."""

    def __init__(self, loader: Loader, finder: SwapFinder) -> None:
        self.loader = loader
        self.finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        is_first = self.finder in sys.meta_path
        if is_first:
            sys.meta_path.remove(self.finder)
        assert module.__spec__ is not None
        module.__spec__.loader = self.loader
        vars(module)["__loader__"] = self.loader
        self.loader.exec_module(module)
        if is_first:
            swap_linear_models()


def swap_on_import() -> None:
    if not hasattr(sys.modules["fastreg"], "__version__"):
        # The package was left empty for this runner, so the next import must run it again.
        del sys.modules["fastreg"]
    if "sklearn" in sys.modules:
        swap_linear_models()
    else:
        sys.meta_path.insert(0, SwapFinder())


def run_as_main(script: Path, source: bytes) -> None:
    """Run the script. Unlike with `runpy`, it stays `__main__` for threads and exit handlers."""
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
    swap_on_import()
    sys.argv = arguments
    run_as_main(script, source)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
