"""The Sphinx configuration for `make docs`.

The source directory is the repository's root, so the same relative links work in the site and in
the Markdown files. The README is the home page.
"""

import inspect
import re
from pathlib import Path

import typer
from sphinx.util.inspect import stringify_signature

import sparsefeat
from sparsefeat.cli.app import create_app

DOCS_DIRECTORY = Path(__file__).parent

project = "sparsefeat"
release = sparsefeat.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]

root_doc = "README"
include_patterns = ["*.md", "docs/**", "corpora/README.md", "templates/README.md"]
templates_path = [str(DOCS_DIRECTORY / "_templates")]
exclude_patterns = [".*", "build", "docs/_templates"]
myst_heading_anchors = 3
default_role = "literal"
smartquotes = False

autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False

# Classes also have methods for the fit driver. The reference shows those that the manual names.
autosummary_context = {
    "documented_names": {
        name
        for page in [*DOCS_DIRECTORY.glob("guides/*.md"), *DOCS_DIRECTORY.glob("reference/*.md")]
        for name in re.findall(r"[`.]([a-z]\w+)[`(]", page.read_text("utf-8"))
    }
}

html_theme = "furo"
html_title = f"sparsefeat {release}"
html_copy_source = False
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def format_navigation(readme):
    """Return a hidden toctree for each row of the README's Documentation table."""
    toctrees = []
    for caption, cell in re.findall(
        r"^\| (\w+) \| (.+)", readme.split("## Documentation")[1], re.M
    ):
        if pages := re.findall(r"\]\((.+?)\.md\)", cell):
            toctrees += ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
    return "\n".join(toctrees)


def format_command_reference():
    """Return each command's `--help` text as a section."""
    sections = []
    for name, command in typer.main.get_command(create_app()).commands.items():
        context = typer.Context(command, info_name=f"sparsefeat {name}", terminal_width=90)
        sections.append(f"\n### {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "".join(sections)


def append_generated_text(app, page_name, source):
    if page_name == root_doc:
        source[0] += format_navigation(source[0])
    elif page_name == "docs/reference/commands":
        source[0] += format_command_reference()


def override_signature(app, object_type, name, member, options, signature, return_annotation):
    """Show `Pipeline`'s constructor, and not the `__signature__` that it has for scikit-learn."""
    if member is sparsefeat.Pipeline:
        constructor = inspect.signature(member().__init__)
        return stringify_signature(constructor, show_annotation=False), None
    return None


def expose_conditional_methods():
    """Document as methods the properties of `Pipeline` that exist only for `hasattr`."""
    for name, member in list(vars(sparsefeat.Pipeline).items()):
        if isinstance(member, property) and "<locals>" in member.fget.__qualname__:
            closure = inspect.getclosurevars(member.fget).nonlocals
            method = closure.get("method", lambda self, X, *arguments, **options: None)
            method.__doc__ = member.__doc__
            setattr(sparsefeat.Pipeline, name, method)


def setup(app):
    expose_conditional_methods()
    app.connect("autodoc-process-signature", override_signature)
    app.connect("source-read", append_generated_text)
