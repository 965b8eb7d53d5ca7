#!/bin/sh
# find_python.sh VERSION: print the path of a Python interpreter of that minor version.
version=$1
print_path='import sys; sys.version.startswith(sys.argv[1] + ".") or sys.exit(1); print(sys.executable)'
for command in "python$version" python3; do
    # A pyenv shim runs only the selected version. Without pyenv the variable has no effect.
    PYENV_VERSION=$version "$command" -c "$print_path" "$version" 2>/dev/null && exit
done
echo "Python $version is not on PATH: install it with 'uv python install $version' or 'pyenv install $version'." >&2
exit 1
