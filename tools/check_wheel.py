"""Install the built wheel outside the checkout on each supported Python version, and check it.

Every version runs the demo and must give the same predictions. The latest also runs the tests.

python tools/check_wheel.py [--git] [--lowest] [-- PYTEST_ARGUMENT ...]
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHON_VERSIONS = [
    classifier.rpartition(" :: ")[2]
    for classifier in PROJECT["classifiers"]
    if classifier.startswith("Programming Language :: Python :: 3.")
]
MESSAGES = """label,text
spam,cheap pills now
spam,cheap watches now
spam,win a cheap prize
ham,lunch with the team
ham,notes from the team call
ham,the team meets at noon
"""
INSPECT_PACKAGE = """
import importlib.resources, sparsefeat
package = importlib.resources.files("sparsefeat")
assert "site-packages" in str(package) and (package / "py.typed").is_file()
assert all(getattr(sparsefeat, name) for name in sparsefeat.__all__)
print(package)
"""


def run_command(*command, cwd, expect_failure=False):
    """Return the command's stdout, or its stderr if `expect_failure`."""
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if bool(result.returncode) != expect_failure:
        sys.exit(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stderr if expect_failure else result.stdout


def copy_checkout(destination):
    generated = (".git", ".venv", ".*_cache", "build", "*.egg-info", "__pycache__")
    return shutil.copytree(ROOT, destination, ignore=shutil.ignore_patterns(*generated))


def build_wheel(temporary_directory):
    # From a copy and through the sdist, so that the wheel has no stale or unlisted file.
    source = copy_checkout(temporary_directory / "source")
    run_command(sys.executable, "-m", "build", cwd=source)
    return next(source.glob("dist/*.whl"))


def extract_spamassassin(temporary_directory):
    """Return the extracted corpus directory, or None if SPARSEFEAT_CORPORA names no directory."""
    corpora = os.environ.get("SPARSEFEAT_CORPORA")
    if not corpora or not Path(corpora).is_dir():
        return None
    with tarfile.open(Path(corpora) / "spamassassin.tar.xz") as archive:
        archive.extractall(temporary_directory)
    return temporary_directory / "spamassassin"


class Installation:
    """A new virtual environment of one Python version, and an empty working directory."""

    def __init__(self, version, temporary_directory):
        python = run_command(ROOT / "tools" / "find_python.sh", version, cwd=ROOT).strip()
        self.version = version
        self.directory = temporary_directory / version
        self.bin_directory = self.directory / "venv" / "bin"
        self.working_directory = self.directory / "work"
        self.working_directory.mkdir(parents=True)
        run_command(python, "-m", "venv", "venv", cwd=self.directory)

    def run_program(self, name, *arguments, **options):
        program = self.bin_directory / name
        return run_command(program, *arguments, cwd=self.working_directory, **options)

    def install_packages(self, *requirements):
        self.run_program("pip", "install", "-q", "--no-compile", *requirements)

    def inspect_package(self):
        """Check the installed package's exports and return its directory."""
        return Path(self.run_program("python", "-c", INSPECT_PACKAGE).strip())

    def train_and_predict(self, training_input, test_input):
        """Return the lines of the predictions' CSV."""
        self.run_program("sparsefeat", "train", training_input, "-o", "model")
        return self.run_program("sparsefeat", "predict", "model", test_input).splitlines()

    def check_commands(self):
        self.run_program("sparsefeat", "demo")
        (self.working_directory / "train.csv").write_text(MESSAGES)
        (self.working_directory / "new.csv").write_text("id,text\n1,cheap pills\n2,team lunch\n")
        predictions = self.train_and_predict("train.csv", "new.csv")
        assert [line.split(",")[1] for line in predictions] == ["label", "spam", "ham"], predictions
        # Bind the port, so that a command that does try to connect reaches no other process.
        with socket.socket() as reserved:
            reserved.bind(("127.0.0.1", 0))
            scheduler = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
            arguments = ("featurize", "train.csv", "-o", "shards/", "--scheduler", scheduler)
            assert "[dask]" in self.run_program("sparsefeat", *arguments, expect_failure=True)

    def run_tests(self, package_url, pytest_arguments):
        """Run pytest in a copy of the checkout whose package is a symlink to the installed one."""
        checkout = copy_checkout(self.directory / "checkout")
        self.install_packages(f"sparsefeat[test] @ {package_url}", checkout / "templates")
        shutil.rmtree(checkout / "sparsefeat")
        (checkout / "sparsefeat").symlink_to(self.inspect_package())
        command = [self.bin_directory / "pytest", "-q", "-n", "auto", "--dist", "loadfile"]
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "SPARSEFEAT_CORPORA": ""}
        if subprocess.run([*command, *pytest_arguments], cwd=checkout, env=environment).returncode:
            sys.exit(f"The tests fail on Python {self.version} with the installed wheel.")


def compare_predictions(predictions, corpus):
    """Exit unless each version's CSV lines are equal, with one row for each test message."""
    message_count = sum(path.is_file() for path in (corpus / "test").rglob("*"))
    for version, lines in zip(PYTHON_VERSIONS, predictions, strict=True):
        if len(lines) - 1 != message_count:
            sys.exit(f"Python {version} predicts {len(lines) - 1} rows, expected {message_count}.")
        for line, expected in zip(lines, predictions[0], strict=True):
            if line != expected:
                sys.exit(f"Python {version} predicts {line!r}, {PYTHON_VERSIONS[0]} {expected!r}.")
    print(f"The {message_count} SpamAssassin predictions are equal on each version.", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="install from the git URL instead")
    parser.add_argument("--lowest", action="store_true", help="use the oldest allowed dependencies")
    parser.add_argument("pytest_arguments", nargs="*", help="passed to pytest")
    options = parser.parse_args()
    pins = [bound.replace(">=", "==") for bound in PROJECT["dependencies"] if options.lowest]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        temporary_directory = Path(name)
        installations = [Installation(version, temporary_directory) for version in PYTHON_VERSIONS]
        package_url = (
            f"git+{ROOT.as_uri()}" if options.git else build_wheel(temporary_directory).as_uri()
        )
        corpus = extract_spamassassin(temporary_directory)

        def check_installation(installation):
            installation.install_packages(f"sparsefeat @ {package_url}", *pins)
            installation.inspect_package()
            installation.check_commands()
            print(f"sparsefeat installs and runs on Python {installation.version}.", flush=True)
            return corpus and installation.train_and_predict(corpus / "train", corpus / "test")

        predictions = list(pool.map(check_installation, installations))
        if corpus:
            compare_predictions(predictions, corpus)
        else:
            print("Predictions not compared: SPARSEFEAT_CORPORA names no directory.", flush=True)
        installations[-1].run_tests(package_url, options.pytest_arguments)


if __name__ == "__main__":
    main()
