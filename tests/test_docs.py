"""The manual's commands and code run, its links lead somewhere, and it lists every flag."""

import re
import shlex
from pathlib import Path

import pytest

from tfconv.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAM = re.compile(r"\$ (?:tfconv|python -m tfconv(?:\.convert)?) (.*)")


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    """A fragment that cannot run on its own is marked `py`."""
    return re.findall(r"^```(python|console)\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A folder with the model that the quick start exports, which every page may use."""
    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(blocks(ROOT / "docs" / "quick-start.md")[0][1], {})
    return folder


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_commands_and_code_run(page, folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = {}
    for language, block in blocks(page):
        if language == "python":
            exec(block, names)
        else:
            commands = PROGRAM.findall(block)
            assert len(commands) == block.count("$ ")
            assert [main(shlex.split(command)) for command in commands] == [0] * len(commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"[^\\]\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_flag_is_described(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    flags = set(re.findall(r"(?<= )--[a-z][a-z0-9-]+[a-z0-9]\b", capsys.readouterr().out))
    assert flags <= set(re.findall(r"--[a-z0-9-]+", text_of(ROOT / "docs" / "command-line.md")))
