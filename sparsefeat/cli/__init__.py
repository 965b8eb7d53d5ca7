"""The command line: it parses arguments, calls a workflow and prints the result.

Each command imports the library inside its function, so that `--help` stays fast. It receives the
input options through `options.add_input_options`, and prints users' text with
`terminal.escape_text` or `terminal.print_table`. `translation` turns the parameter names in library
messages into options.
"""

from sparsefeat.cli.app import main

__all__ = ["main"]
