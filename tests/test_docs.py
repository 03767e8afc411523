"""Every snippet in the manual runs, in order, and every link leads somewhere."""

import re
import shlex
import shutil

import pytest

from ablative.analyses.plan import make_plan
from ablative.config.load import load_config
from ablative.studies.loading import load_study
from tests.support import ROOT, command
from tests.test_real_tables import FOLDER

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# test_extending.py runs the page that edits the source.
WITH_SNIPPETS = [p for p in PAGES if "```" in p.read_text() and p.stem != "adding-an-analysis"]
TELCO = "Telco-Customer-Churn.csv"
FENCE = re.compile(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_line(line, folder):
    program, *arguments = shlex.split(line, comments=True)
    if "slurm" in line or program == "pip":
        return  # for real in test_cluster.py and .ci/installs
    if program == "make":
        command("--dry-run", *arguments, cwd=ROOT, program=["make"])
    else:
        assert program == "ablative"
        command(*arguments, cwd=folder)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_SNIPPETS, ids=lambda p: p.name)
def test_snippets(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    if TELCO in page.read_text():
        if not FOLDER.is_dir():
            pytest.skip("set ABLATIVE_REAL_DATA to the folder of public tables")
        shutil.copy(FOLDER / TELCO, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, file, text in FENCE.findall(page.read_text()):
        if file:
            (tmp_path / file).write_text(text)
        if language == "yaml":
            assert make_plan(load_study(load_config(tmp_path / file), tmp_path)[0]).parts
        elif language == "python":
            exec(text, names)
        else:
            assert language == "sh"
            for line in text.splitlines():
                run_line(line, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
