"""The mail and audio plugins in templates/, which must be installed."""

import io

import numpy as np
import pytest
from scipy.io import wavfile

import sparsefeat as sf
from sparsefeat.templates.registry import lookup


def names(plugin, record):
    found = sf.Featurizer(lookup(plugin)()).features(record)
    return {name.partition(":")[2] for name in found}


def frames(plugin, cell, **options):
    return lookup(plugin).function(cell, **options)


def tone(hertz, rate):
    return np.sin(2 * np.pi * hertz * np.arange(rate // 2) / rate)


@pytest.mark.parametrize(
    "links, body, expected",
    [
        ("HTTPS://Shop.Example.com:8/a?b=c", None, {"shop.example.com", "example.com", "com"}),
        (None, "See www.a.example, or (http://b.example).", {"a.example", "b.example", "example"}),
        ("http://bank.test@other.example/", "", {"other.example", "example"}),
        ("http://a.example/to/me@b.test", "", {"a.example", "example"}),
        ("http://192.0.2.7/x\nmailto:a@b.test\n#top", "no link", {"(numeric address)"}),
    ],
)
def test_link_domains(links, body, expected):
    assert names("mail.link_domain", {"links": links, "body": body}) == expected


@pytest.mark.parametrize(
    "sender, expected",
    [
        ("Al <al@Mail.Example>", {"mail.example"}),
        ('"boss@bank.test" <x@other.example>', {"other.example"}),
        ("al@a.example (al@home.test)", {"a.example"}),
        ("MAILER-DAEMON", set()),
    ],
)
def test_sender_domain(sender, expected):
    assert names("mail.sender_domain", {"from": sender}) == expected


def test_shapes_and_attachments():
    shapes = names("mail.shape", {"subject": " FREE!! Éclair v1agra $100"})
    assert shapes == {"X!!", "Xx", "x9x", "$9"}
    assert names("mail.attachment", {"attachments": "Image/PNG\ntext/csv"}) == {
        "image/png",
        "text/csv",
    }


def test_mail_signals_keep_the_contracts_on_real_messages(sample_mailbox):
    mails = sf.read(sample_mailbox).table()
    sf.check_template(
        lookup("mail.signals")(), mails.take(list(range(0, len(mails), 6))), workers=False
    )


@pytest.mark.parametrize("hertz", [300, 1000, 3000])
def test_a_tone_peaks_in_its_mel_band(hertz):
    bands = frames("audio.mel", tone(hertz, 8000), rate=8000, cepstra=None, deltas=False)
    centres = 700 * (10 ** (np.arange(1, 27) / 27 * np.log10(1 + 4000 / 700)) - 1)
    assert bands.shape == (48, 26)
    assert set(bands.argmax(axis=1)) == {np.abs(centres - hertz).argmin()}


@pytest.mark.parametrize(
    "rate, encode",
    [
        (16_000, lambda x: (x * 3000).astype(np.int16)),
        (16_000, lambda x: (x * 127 + 128).round().astype(np.uint8)),
        (44_100, lambda x: np.column_stack([x, x]).astype(np.float32)),
    ],
)
def test_files_sound_alike_at_any_rate_depth_and_volume(rate, encode, tmp_path):
    file = io.BytesIO()
    wavfile.write(file, rate, encode(tone(1000, rate)))
    (tmp_path / "tone.wav").write_bytes(file.getvalue())
    expected = frames("audio.mel", tone(1000, 16_000), cepstra=None)
    loud = expected[:, :26].min(axis=0) > -3
    for sound in (file.getvalue(), tmp_path / "tone.wav", str(tmp_path / "tone.wav")):
        found = frames("audio.mel", sound, cepstra=None)
        assert np.allclose(found[:, :26][:, loud], expected[:, :26][:, loud], atol=0.05)
    assert loud.any()


def test_silent_short_and_empty_sounds_keep_the_contracts():
    sounds = [tone(500, 16_000), np.zeros(900), np.ones(3), []]
    sf.check_template(sf.VQ(lookup("audio.mel"), k=4), {"audio": sounds}, workers=False)
