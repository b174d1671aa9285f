"""Every example in the manual runs. Blocks in any language but `python` and `console` are only shown."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

from unjitter.cli.app import run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_python(code, namespace, page):
    if not code.startswith(">>>"):
        return exec(compile(code, page, "exec"), namespace)
    test = doctest.DocTestParser().get_doctest(code, namespace, page, page, 0)
    assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
    namespace.update(test.globs)


def run_console(text):
    for line in re.findall(r"^\$ (.*)", text.replace("\\\n", " "), re.MULTILINE):
        if re.fullmatch(r"unjitter [-\w ./:%=,]+", line):  # needs no shell, and a process would cost a second
            assert run(line.split()[1:]) == 0, line
        else:
            assert subprocess.run(["bash", "-o", "pipefail", "-c", line]).returncode == 0, line


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    for language, text in BLOCK.findall(page.read_text()):
        if language == "python":
            run_python(text, namespace, page.name)
        else:
            run_console(text)
    pyplot.close("all")


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
