"""Builds the manual in build/manual/html, from the installed fastreg. A warning is an error.

The Markdown pages are copied in the repository's layout, so that their links work both here and on
GitHub. The pages of the API and of the examples are written beside them.
"""

import ast
import contextlib
import inspect
import io
import re
import runpy
import shutil
import sys
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
from sphinx.cmd.build import build_main

import fastreg

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "manual"
SOURCE = BUILD / "source"
LINK = re.compile(r"\]\(([^)#:\s]+)[)#]")  # the path of a relative link or image


def write(name, *paragraphs):
    path = SOURCE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")


def fenced(language, *lines):
    return "\n".join([f"```{language}", *lines, "```"])


def adapted(page):
    """The text of a page, with its links to examples led to their pages. Copies what it shows."""
    text = re.sub(r"(\]\([./]*examples/\w+)\.py\)", r"\1.md)", page.read_text(encoding="utf-8"))
    for link in LINK.findall(text):
        target = (page.parent / link).resolve()
        if target.is_file() and target.suffix not in ("", ".md"):
            copy = SOURCE / target.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(target, copy)
    return text


def write_pages():
    for page in [*ROOT.glob("docs/**/*.md"), ROOT / "CHANGELOG.md"]:
        write(page.relative_to(ROOT), adapted(page))
    write("LICENSE.md", "# Licence", fenced("text", (ROOT / "LICENSE").read_text(encoding="utf-8")))

    # The README's table gives the order. Sphinx warns of a page that the table leaves out.
    readme = adapted(ROOT / "README.md")
    pages = re.findall(r"^\| \[.*?\]\((docs/\S+)\.md\)", readme, re.MULTILINE)
    contents = [*dict.fromkeys(pages), "examples", "api", "CHANGELOG", "LICENSE"]
    write("index.md", readme, fenced("{toctree}", ":hidden:", *contents))


def directives(name, item):
    """A class shows the public methods and properties that fastreg implements for it."""
    if not inspect.isclass(item):
        yield f".. autofunction:: {name}"
        return
    yield f".. autoclass:: {name}"
    for attribute, member in inspect.getmembers(item):
        kind, function = "method", member
        if isinstance(member, property):
            kind, function = "property", member.fget
        is_function = inspect.isfunction(function) or inspect.ismethod(function)
        is_public = is_function and not attribute.startswith("_")
        if is_public and function.__module__.startswith("fastreg"):
            yield f"   .. auto{kind}:: {attribute}"


def write_api():
    index = [
        "API reference\n=============",
        "The estimators also inherit scikit-learn's methods, such as `get_params`.",
    ]
    for module in fastreg, fastreg.plot:
        names = {f"{module.__name__}.{name}": name for name in module.__all__}
        for full_name, name in names.items():
            title = f"{name}\n{'=' * len(name)}"
            write(f"api/{full_name}.rst", title, *directives(full_name, getattr(module, name)))
        index += [
            f"{module.__name__}\n{'-' * len(module.__name__)}",
            ".. autosummary::\n   :toctree: api\n   :nosignatures:",
            "\n".join(f"   ~{name}" for name in names),
        ]
    write("api.rst", *index)


def run_example(script):
    """Return what it prints, and the figures that it shows."""
    plt.close("all")
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        mock.patch.object(sys, "argv", [str(script)]),
        mock.patch.object(plt, "show"),
    ):
        runpy.run_path(str(script), run_name="__main__")
    return printed.getvalue().rstrip(), [plt.figure(number) for number in plt.get_fignums()]


def write_examples():
    plt.switch_backend("agg")
    (SOURCE / "examples").mkdir()
    index = ["# Examples", "Each was run to make its page."]
    for script in sorted(ROOT.glob("examples/*.py")):
        print(f"Running {script.relative_to(ROOT)}", flush=True)
        code = script.read_text(encoding="utf-8")
        summary = ast.get_docstring(ast.parse(code)).partition("\n\n")[0]
        printed, figures = run_example(script)
        page = [f"# {script.name}", summary]
        index += [f"[{script.name}](examples/{script.stem}.md): {summary}"]
        for number, figure in enumerate(figures):
            picture = f"examples/{script.stem}_{number}.png"
            figure.savefig(SOURCE / picture, dpi=130)
            page.append(f"![The picture that {script.name} draws](/{picture})")
            index.append(page[-1])
        if printed:
            page.append(fenced("text", printed))
        write(f"examples/{script.stem}.md", *page, "## Code", fenced("python", code))
    write("examples.md", *index, fenced("{toctree}", ":hidden:", ":glob:", "examples/*"))


if __name__ == "__main__":
    # Sphinx does not repeat the warnings of a page that it has cached.
    shutil.rmtree(BUILD, ignore_errors=True)
    write_pages()
    write_api()
    write_examples()
    options = ["--fail-on-warning", "--quiet", "--conf-dir", ROOT / "docs"]
    options += ["--doctree-dir", BUILD / "doctrees"]
    if build_main([str(argument) for argument in [*options, SOURCE, BUILD / "html"]]):
        sys.exit("The manual has faults: see above.")
    print(f"The manual is at {BUILD / 'html' / 'index.html'}")
