"""Extract the code blocks of a manual page, and run them as a user would.

An `output` block holds what the block before it prints. To rewrite a page's output blocks:

python tests/support/code_blocks.py PAGE ...
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```(?:\n\n```output\n(?P<output>.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
# A command that needs no shell, and that imports no plugin into the process.
PLAIN_COMMAND = re.compile(r"sparsefeat (?!.*--plugin)[\w ./=,-]+")
# It appears only with a cold kernel cache.
COMPILE_NOTICE = re.compile(r"^sparsefeat is compiling .*\n", re.MULTILINE)
END_OF_BLOCK = "--- end of block ---\n"
RUN_SHELL = "__import__('subprocess').run(['bash', '-euo', 'pipefail', '-c', {!r}], check=True)\n"
RUN_COMMAND = "assert __import__('sparsefeat.cli').cli.main({!r}) == 0\n"


def list_pages(root):
    patterns = ("*.md", "docs/**/*.md", "corpora/README.md", "templates/README.md")
    return sorted(page for pattern in patterns for page in root.glob(pattern))


def extract_blocks(page):
    """Return the (language, code) pair of each runnable block."""
    return [match.group("language", "code") for match in BLOCK.finditer(page.read_text("utf-8"))]


def run_script(script, working_directory):
    """Run a Python file, and return its interleaved stdout and stderr."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "MPLBACKEND": "agg"}
    if environment.get("SPARSEFEAT_CORPORA"):
        environment["SPARSEFEAT_CORPORA"] = os.path.abspath(environment["SPARSEFEAT_CORPORA"])
    result = subprocess.run(
        [sys.executable, "-u", script], cwd=working_directory, env=environment,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600,
    )  # fmt: skip
    assert result.returncode == 0, result.stdout
    return result.stdout


def convert_shell_block(code):
    """Return Python code that runs a shell block.

    Plain commands at its end run in the same process, which saves each a second of startup.
    """
    lines, statements = code.splitlines(), []
    while lines and PLAIN_COMMAND.fullmatch(lines[-1]):
        statements.insert(0, RUN_COMMAND.format(shlex.split(lines.pop())[1:]))
    return RUN_SHELL.format("\n".join(lines)) + "".join(statements)


def run_blocks(page, directory):
    """Run a page's blocks as one Python program, and return the page with their actual output."""
    program = "".join(
        f"{code if language == 'python' else convert_shell_block(code)}"
        f"print({END_OF_BLOCK!r}, end='')\n"
        for language, code in extract_blocks(page)
    )
    (directory / "page.py").write_text(program, "utf-8")
    (directory / "work").mkdir()
    outputs = iter(run_script(directory / "page.py", directory / "work").split(END_OF_BLOCK))

    def replace_output(match):
        output = COMPILE_NOTICE.sub("", next(outputs))
        if match["output"] is None:
            return match[0]
        return f"{match.string[match.start() : match.start('output')]}{output}```"

    return BLOCK.sub(replace_output, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as directory:
            page.write_text(run_blocks(page, Path(directory)), "utf-8")
