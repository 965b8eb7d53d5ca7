"""Updating a model file beside other writers."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import sparsefeat as sf
from sparsefeat.io.filesystem.locking import lock_file
from sparsefeat.workflows.corrections import apply_correction, find_class_mask
from sparsefeat.workflows.model_store import ModelStore


def fit_model(labels=("spam", "ham"), **options):
    model = sf.Pipeline(sf.Featurizer(), sf.Normalize(), sf.JointClassifier(**options))
    return model.fit(["cheap pills", "lunch today"], list(labels))


@pytest.fixture
def path(tmp_path):
    fit_model().save(tmp_path / "m.model")
    return tmp_path / "m.model"


def test_simultaneous_updates_are_all_kept(path):
    users = [f"user{index}" for index in range(8)]

    def correct_for_user(user):
        ModelStore(path).update_model(lambda m: apply_correction(m, ["cheap pills"], "ham", user))

    with ThreadPoolExecutor(len(users)) as executor:
        list(executor.map(correct_for_user, users))
    records = [{"text": "cheap pills", "user": user} for user in [*users, "other"]]
    assert sf.load(path).predict(records).tolist() == ["ham"] * 8 + ["spam"]
    assert os.listdir(path.parent) == [path.name]


def test_two_learn_processes_lose_no_update(path):
    commands = []
    for word in ("tulip", "granite"):
        (text_path := path.with_name(f"{word}.txt")).write_text(word)
        arguments = ["learn", path, text_path, "--as-label", word]
        commands.append([sys.executable, "-m", "sparsefeat", *arguments])
    with ThreadPoolExecutor() as executor:
        assert list(executor.map(subprocess.call, commands)) == [0, 0]
    assert sf.load(path).predict(["tulip", "granite"]).tolist() == ["tulip", "granite"]


def test_model_is_reloaded_only_after_a_change_and_never_mutated(path):
    store = ModelStore(path)
    first = store.get_model()
    assert store.get_model() is first
    updated = store.update_model(lambda model: apply_correction(model, ["cheap pills"], "ham"))
    assert store.get_model() is updated
    assert first.predict(["cheap pills"]).tolist() == ["spam"]
    fit_model(["a", "b"]).save(path)
    assert store.get_model().classes_.tolist() == ["a", "b"]


def test_file_moved_in_during_an_update_is_not_overwritten(path):
    fit_model(["junk", "good"]).save(retrained_path := path.with_name("new.model"))

    def update(model):
        apply_correction(model, ["tulip"], "garden")
        if retrained_path.exists():
            retrained_path.replace(path)

    ModelStore(path).update_model(update)
    assert sf.load(path).classes_.tolist() == ["garden", "good", "junk"]


def test_save_waits_for_a_running_update(path):
    saver = threading.Thread(target=fit_model(["junk", "good"]).save, args=[path])

    def update(model):
        saver.start()
        saver.join(0.2)
        assert saver.is_alive()

    ModelStore(path).update_model(update)
    saver.join()
    assert sf.load(path).classes_.tolist() == ["good", "junk"]


def test_failed_update_changes_nothing_and_releases_the_lock(path):
    store, before = ModelStore(path), path.read_bytes()
    with pytest.raises(sf.InputError, match="different types"):
        store.update_model(lambda model: model.partial_fit(["new"], [1]))
    assert path.read_bytes() == before
    with lock_file(path, timeout=0), pytest.raises(sf.StorageError, match="still locked after"):
        store.update_model(print, timeout=0.02)


def test_lock_ends_with_a_killed_process(path):
    code = (
        "import sys\nfrom sparsefeat.io.filesystem.locking import lock_file\n"
        "with lock_file(sys.argv[1]):\n    print(flush=True)\n    sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, path], **pipes) as process:
        process.stdout.readline()
        with pytest.raises(TimeoutError), lock_file(path, timeout=0):
            pass
        process.send_signal(signal.SIGKILL)
    ModelStore(path).update_model(lambda model: apply_correction(model, ["a"], "new"), timeout=0)
    assert "new" in sf.load(path).classes_


def test_update_keeps_the_mode_and_a_symbolic_link(path):
    path.chmod(0o640)
    (link := path.with_name("link.model")).symlink_to(path)
    ModelStore(link).update_model(lambda model: apply_correction(model, ["tulip"], "garden"))
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, sf.load(path).classes_[0]) == (0o640, "garden")


@pytest.mark.parametrize(
    ("labels", "hierarchy", "expected"),
    [
        (["ham/easy", "hamster"], None, [True, False]),
        (["Ham > Work", "Spam"], None, [True, False]),
        (["ham", "ham/work"], None, [True, False]),
        (["fraud", "work"], {"ham": ["work"], "spam": ["fraud"]}, [False, True]),
    ],
)
def test_label_selects_its_class_or_else_its_descendants(labels, hierarchy, expected):
    assert find_class_mask(fit_model(labels, hierarchy=hierarchy), "ham").tolist() == expected
