"""Every code block of the manual runs and prints the output shown, and every example runs."""

import re

import pytest
from support.code_blocks import ROOT, extract_blocks, list_pages, run_blocks, run_script

import sparsefeat

PAGES = list_pages(ROOT)


@pytest.mark.parametrize(
    "page", list(filter(extract_blocks, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_code_blocks(page, tmp_path):
    assert run_blocks(page, tmp_path) == page.read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_api_reference_lists_every_export():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    assert sorted(re.findall(r"^   (\w+)$", page, re.MULTILINE)) == sorted(sparsefeat.__all__)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/[!_]*.py")), ids=lambda p: p.name)
def test_examples(example, tmp_path, request):
    source = example.read_text("utf-8")
    if "sparsefeat_plugins.image" in source:
        pytest.importorskip("skimage")
    if "SPARSEFEAT_CORPORA" in source:
        request.getfixturevalue("corpora")
    assert run_script(example, tmp_path).strip()
