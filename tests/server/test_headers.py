import email

import pytest

from sparsefeat.server.headers import add_headers, remove_spam_headers, split_message

OURS = b"X-Spam-Flag: YES"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (b"A: 1\n\nX-Spam-Flag: NO\n", OURS + b"\nA: 1\n\nX-Spam-Flag: NO\n"),
        (b"A: 1\r\n\r\n\xff\0", OURS + b"\r\nA: 1\r\n\r\n\xff\0"),
        (b"x-spam-status : No,\n\tscore=0\nA: 1\nX-SPAM-FLAG: NO\n\nb", OURS + b"\nA: 1\n\nb"),
        (b"A: 1\rX-Spam-Flag: NO\nB: 2\n\nb", OURS + b"\nA: 1\r\nB: 2\n\nb"),
        (b"From a@b Mon\nA: X-Spam-Flag\n\n", b"From a@b Mon\n" + OURS + b"\nA: X-Spam-Flag\n\n"),
        (b"X-Spammer: 1\nX-Spam-Flag: NO", OURS + b"\nX-Spammer: 1\n"),
        (b" , or not\nA: 1\n\nb", b" , or not\n" + OURS + b"\nA: 1\n\nb"),
        (b" , or not", OURS + b"\n\n , or not"),
        (b"\nbody", OURS + b"\n\nbody"),
        (b"", OURS + b"\n"),
    ],
)
def test_only_spam_headers_change(message, expected):
    header_section, body = split_message(message)
    actual = add_headers(remove_spam_headers(header_section), {"X-Spam-Flag": "YES"}) + body
    assert actual == expected
    assert email.message_from_bytes(actual).get_all("X-Spam-Flag") == ["YES"]
