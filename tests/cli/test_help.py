import pytest


@pytest.mark.parametrize(
    ("command", "arguments"),
    [("predict", "MODEL INPUT..."), ("explain", "MODEL [INPUT...]"), ("recipe", "[NAME]")],
)
def test_usage_names_arguments_without_python_types(run, command, arguments):
    page = run(f"{command} --help").out
    assert page.splitlines()[0] == f"Usage: sparsefeat {command} [OPTIONS] {arguments}"
    assert "<" not in page


def test_options_are_grouped_in_sections(run):
    sections = dict(text.split(":\n", 1) for text in run("train --help").out.split("\n\n")[2:])
    assert "--tune" in sections["Options"]
    assert "--set" in sections["Recipe"]
    assert "--label" in sections["Columns"]
    assert "--encoding" in sections["File format (detected by default)"]
