"""The code blocks of each released manual still run, unchanged."""

import pytest
from release.observers import FIXTURE_ROOT
from support.code_blocks import ROOT, extract_blocks, run_blocks

FROZEN_PAGES = sorted(FIXTURE_ROOT.glob("*/manual/**/*.md.txt"))


def test_frozen_pages_are_found():
    assert FIXTURE_ROOT / "0.1.0/manual/README.md.txt" in FROZEN_PAGES
    assert all(map(extract_blocks, FROZEN_PAGES))


@pytest.mark.parametrize("page", FROZEN_PAGES, ids=lambda page: str(page.relative_to(FIXTURE_ROOT)))
def test_released_code_blocks_run(page, tmp_path):
    current_page = ROOT.joinpath(*page.relative_to(FIXTURE_ROOT).parts[2:]).with_suffix("")
    if current_page.exists() and extract_blocks(current_page) == extract_blocks(page):
        pytest.skip("test_docs.py runs the same blocks")
    run_blocks(page, tmp_path)
