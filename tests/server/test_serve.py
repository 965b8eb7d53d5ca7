"""The daemon as its clients see it: SpamAssassin's own spamc, and raw sockets."""

import contextlib
import os
import re
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import sparsefeat as sf
from sparsefeat.cli import main
from sparsefeat.server.commands import CommandHandler
from sparsefeat.server.listener import SpamdServer
from sparsefeat.server.protocol import Request

pytestmark = pytest.mark.skipif(
    not (shutil.which("spamc") or os.environ.get("CI")), reason="needs spamc"
)

SAMPLE = Path(__file__).parents[2] / "corpora" / "sample"
SPAM, HAM = (SAMPLE / name for name in ("spam/fraud/01.eml", "ham/work/01.eml"))


@pytest.fixture(scope="module")
def trained_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "mail.model"
    sf.train(SAMPLE).save(path)
    return path


@pytest.fixture
def model_path(trained_path, tmp_path):
    return shutil.copy(trained_path, tmp_path)


@pytest.fixture
def socket_path():
    # The path of a Unix socket has a limit of about 100 bytes.
    with tempfile.TemporaryDirectory() as directory:
        yield f"{directory}/socket"


@contextlib.contextmanager
def run_server(model_path, address, **options):
    handler = CommandHandler(model_path, None, allow_tell=True)
    limits = {"timeout": 30, "max_connections": 64, "max_message_bytes": 100_000} | options
    with SpamdServer(address, handler.respond, socket_mode=0o600, **limits) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield address
        finally:
            server.shutdown()


@contextlib.contextmanager
def run_process(model_path, *options):
    command = [sys.executable, "-m", "sparsefeat", "serve", model_path, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, next(line for line in process.stderr if "Listening" in line)
        finally:
            process.kill()


@pytest.fixture
def server(model_path, socket_path):
    with run_server(model_path, socket_path):
        yield socket_path


def run_spamc(address, *options, message=b""):
    target = (
        ["-U", address] if isinstance(address, str) else ["-d", "127.0.0.1", "-p", str(address)]
    )
    message = message if isinstance(message, bytes) else message.read_bytes()
    command = ["spamc", "-F", os.devnull, "-x", *target, *options]
    return subprocess.run(command, input=message, capture_output=True, timeout=300)


def is_spam(address, message, user):
    return {0: False, 1: True}[run_spamc(address, "-c", "-u", user, message=message).returncode]


def send_request(address, request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return connection.recv(2**16)


def test_ping_check_symbols_and_reports(server):
    assert run_spamc(server, "-K").returncode == 0
    spam, ham = (run_spamc(server, "-c", message=path) for path in (SPAM, HAM))
    assert (spam.returncode, ham.returncode) == (1, 0)
    assert re.fullmatch(rb"([5-9]|10)\.\d/5\.0\n", spam.stdout)
    compressed = b"CHECK SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(SPAM.read_bytes())
    assert b"Spam: True" in send_request(server, compressed)
    symbols = run_spamc(server, "-y", message=SPAM).stdout.split(b",")
    assert len(symbols) == 10 and all(re.fullmatch(rb"[A-Z]+GRAM\S+", name) for name in symbols)
    for option, path, has_report in (("-R", HAM, True), ("-r", HAM, False), ("-r", SPAM, True)):
        result = run_spamc(server, option, message=path)
        assert (result.returncode, b"GRAM" in result.stdout) == (0, has_report)


@pytest.mark.parametrize("options", [[], ["--headers"]], ids=["PROCESS", "HEADERS"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_message_returns_unchanged_but_for_spam_headers(server, options, newline):
    message = (SPAM.read_bytes() + b"X-Spam-Flag: NO\n\xff\n").replace(b"\n", newline)
    result = run_spamc(server, *options, message=b"X-Spam-Status: No" + newline + message)
    headers = result.stdout.removesuffix(message).split(newline)
    assert [line.partition(b":")[0][7:] for line in headers] == [
        *(b"Checker-Version", b"Flag", b"Level", b"Status", b"")
    ]
    assert headers[1] == b"X-Spam-Flag: YES" and headers[3].endswith(b"class=spam/fraud")


@pytest.mark.parametrize("kind", ["mail", "table"])
def test_score_is_the_total_probability_of_predict(kind, model_path):
    if kind == "table":
        mail = sf.read(SAMPLE).table()
        sf.train(pa.table({"text": mail["body"], "label": mail["label"]})).save(model_path)
    handler = CommandHandler(model_path, None, allow_tell=False)
    for path in sorted(SAMPLE.glob("*/*/0[12].eml")):
        rows = next(sf.predict(model_path, path, level=1, top_k=2)).to_pylist()
        expected = sum(row["probability"] for row in rows if row["label"] == "spam")
        response = handler.respond(Request("CHECK", (1, 5), {}, path.read_bytes()))
        assert float(re.search(rb"; (\S+) /", response)[1]) == pytest.approx(
            10 * expected, abs=2e-4
        )


def test_tell_changes_the_decision_for_that_user_only(server):
    for path, label in ((HAM, "spam"), (SPAM, "ham")):
        result = run_spamc(server, "-L", label, "-u", "ann", message=path)
        assert b"successfully" in result.stdout
        assert is_spam(server, path, "ann") == (label == "spam")
        assert is_spam(server, path, "bob") == (label == "ham")
    assert b"successfully" not in run_spamc(server, "-L", "forget", message=HAM).stdout


def test_replaced_model_is_used_and_not_overwritten(server, model_path):
    assert not is_spam(server, HAM, "ann")
    sf.train(SAMPLE, positive="ham").save(model_path)
    assert is_spam(server, HAM, "ann")
    run_spamc(server, "-L", "ham", "-u", "ann", message=HAM)
    assert (is_spam(server, HAM, "ann"), is_spam(server, HAM, "bob")) == (False, True)
    assert sf.load(model_path).metadata_["positive"]["label"] == "ham"
    Path(model_path).write_bytes(b"damaged")
    assert is_spam(server, HAM, "bob")
    assert run_spamc(server, "-L", "ham", message=HAM).returncode != 0
    assert Path(model_path).read_bytes() == b"damaged"


def test_fifty_concurrent_clients(server):
    def run_client(index):
        if index % 10 == 0:
            run_spamc(server, "-L", "spam", "-u", f"user{index}", message=HAM)
        return is_spam(server, [HAM, SPAM][index % 2], f"user{index}")

    with ThreadPoolExecutor(50) as pool:
        decisions = list(pool.map(run_client, range(50)))
    assert decisions == [index % 2 == 1 or index % 10 == 0 for index in range(50)]
    assert all(is_spam(server, HAM, f"user{index}") for index in range(0, 50, 10))


@pytest.mark.parametrize("max_connections", [1, 64])
def test_stalled_client_times_out(model_path, socket_path, max_connections):
    with (
        run_server(model_path, socket_path, timeout=1, max_connections=max_connections),
        socket.socket(socket.AF_UNIX) as stalled,
    ):
        stalled.connect(socket_path)
        stalled.sendall(b"CHECK SPAMC/1.5\r\nContent-length: 100\r\n\r\nSubject")
        assert is_spam(socket_path, SPAM, "ann")
        # With one connection, the second client is served only after the first has its response.
        flags = socket.MSG_DONTWAIT if max_connections == 1 else 0
        assert stalled.recv(100, flags).startswith(b"SPAMD/1.0 79 ")


def test_malformed_and_oversized_requests_are_rejected(server):
    check = b"CHECK SPAMC/1.5\r\n"
    for request, status in [
        (b"", 76),
        (b"GET / HTTP/1.1\r\n\r\n", 76),
        (b"A" * 5000, 76),
        (check + b"no colon\r\n\r\n", 76),
        (check + b"User: a\x00b\r\n\r\n", 76),
        (check + b"".join(b"H%d: 1\r\n" % n for n in range(65)), 76),
        (check + b"Content-length: -1\r\n\r\n", 76),
        (check + b"Content-length: 10\r\n\r\nshort", 76),
        (check + b"Content-length: 100001\r\n\r\n", 65),
        (check + b"\r\n" + b"a" * 100_001, 65),
        (check + b"Compress: zlib\r\n\r\n" + zlib.compress(b"a" * 10**7), 65),
        (check + b"Compress: zlib\r\n\r\nnot zlib", 65),
        (b"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: eggs\r\n\r\nA: b", 76),
    ]:
        assert send_request(server, request).startswith(b"SPAMD/1.0 %d " % status), request[:80]
    assert run_spamc(server, message=b"A: b\n\n" + b"a " * 60_000).returncode != 0
    assert b"Spam: " in send_request(server, check + b"X-Unknown: 1\r\n\r\n")


def test_acknowledged_corrections_survive_a_kill_during_tell(model_path, socket_path):
    acknowledged = []

    def tell_until_failure():
        while (
            b"successfully"
            in run_spamc(
                socket_path, "-L", "spam", "-u", f"user{len(acknowledged)}", message=HAM
            ).stdout
        ):
            acknowledged.append(f"user{len(acknowledged)}")

    with run_process(model_path, "--socket", socket_path) as (process, _):
        assert stat.S_IMODE(os.stat(socket_path).st_mode) == 0o600
        with pytest.raises(sf.SpecError, match="in use"), run_server(model_path, socket_path):
            pass
        (client := threading.Thread(target=tell_until_failure)).start()
        while len(acknowledged) < 3 and client.is_alive():
            time.sleep(0.003)
        time.sleep(0.01)
        process.kill()
        client.join()
    with run_server(model_path, socket_path):
        assert [is_spam(socket_path, HAM, user) for user in acknowledged[:3]] == [True] * 3
        assert is_spam(socket_path, HAM, acknowledged[-1]) and not is_spam(socket_path, HAM, "bob")


def test_tcp_listens_on_loopback_and_rejects_tell(model_path):
    before = Path(model_path).read_bytes()
    with run_process(model_path, "--port", "0") as (process, line):
        port = int(re.search(r"127\.0\.0\.1 port (\d+)", line)[1])
        assert is_spam(port, SPAM, "ann")
        assert run_spamc(port, "-L", "spam", message=HAM).returncode != 0
        process.terminate()
        assert process.wait() == 0
    assert Path(model_path).read_bytes() == before


def test_model_without_a_spam_class_is_rejected(tmp_path, socket_path, capsys):
    model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier()).fit(["a", "b"], ["good", "bad"])
    model.save(tmp_path / "model")
    assert main(["serve", str(tmp_path / "model"), "--socket", socket_path]) == 1
    assert "--positive" in capsys.readouterr().err and not os.path.exists(socket_path)


def test_other_file_at_the_socket_path_is_kept(model_path):
    with pytest.raises(sf.SpecError, match="Cannot listen"), run_server(model_path, model_path):
        pass
    assert sf.load(model_path).classes_.size == 6
