"""The Python examples of the README and the manual run as printed."""

import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
FENCE = re.compile(r"^( *)```python *\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def blocks(text):
    """Each block, padded so that a traceback gives the line of the page."""
    for match in FENCE.finditer(text):
        yield "\n" * text.count("\n", 0, match.start(2)) + textwrap.dedent(match[2])


PAGES = {
    page: code
    for page in [
        ROOT / "README.md",
        ROOT / "CONTRIBUTING.md",
        *sorted((ROOT / "docs").glob("*.md")),
    ]
    if (code := list(blocks(page.read_text(encoding="utf-8"))))
}


def test_blocks_are_found_where_they_stand():
    text = "```python\na = 1\n```\n```text\nno\n```\n- item\n  ```python\n  b = 2\n  ```\n"
    assert list(blocks(text)) == ["\na = 1\n", "\n" * 8 + "b = 2\n"]
    assert ROOT / "docs" / "arrays.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {"__name__": "__main__"}
    try:
        for code in PAGES[page]:
            exec(compile(code, page, "exec"), namespace)
    finally:
        plt.close("all")
