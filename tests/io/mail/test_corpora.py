"""Real mail, word for word against the standard library's parsers."""

from collections import Counter

import pytest
from support.mail_reference import parse_subject_and_body, split_words

from sparsefeat.io.mail import looks_like_mail, parse_mail

# Every message whose words differ, by its name or the first 14 characters of a SpamAssassin name.
KNOWN_DIFFERENCES = [
    # Unlabeled text that we read in its real charset.
    """
    00006.3ca1f399 00072.d519a73b 00243.c6e70273 00263.13fc73e0 00320.20dcbb5b 00321.22ec127d
    00323.9e36bf05 00324.6f320a8c 00481.5c95b526 00500.85b72f09 00706.51160182 00708.89f1f910
    00737.af5f503f 00789.ffe4e3c5 00824.eec96f74 00880.f1a18307 00959.016c91a5 00987.8484b706
    00988.464959d4 01007.255b826a 01120.853b87a3 00228.238a0547 00246.d314e681 01045.21a9ee89
    01044.dfd13c28 00924.3b34d4e5 00827.99370713 00828.530a94ab
    raw_email10.eml raw_email5.eml raw_email6.eml
    """,
    # Damaged base64, or a footer after it: we decode the one and keep the other.
    """
    00313.fab744bf 00588.44b64437 00853.ee1fe2f2 00960.ae114c0b 01072.ac604802 01309.4da3e5f7
    """,
    # A damaged boundary or header, where the standard library loses or misplaces text.
    """
    00204.4cf15f97 00467.5b733c50 01214.973b4598 raw_email_with_illegal_boundary.eml
    raw_email_bad_time.eml raw_email_incorrect_header.eml example13.eml
    """,
    # An unfinished tag, comment or boundary line, which the standard library keeps as words.
    """
    00038.8d93819b 00384.ffe5f36f 00599.d6d6a2ed 00479.a2cd6780 raw_email4.eml
    """,
    # We are wrong, or both are: a wrongly detected charset, or binary data in the text.
    """
    01064.50715ffe 02274.d25fe5d3 00116.29e39a00 00136.faa39d8e 01376.73e738e4 01065.9ecef01b
    """,
    # Only a raw 8-bit subject differs: we decode it, the standard library takes it for UTF-8.
    """
    00035.7ce3307b 00207.47d129a9 00244.5cac9708 00330.c5f7346d 00336.92409253 00407.7a447442
    00876.f61ec69c 00909.be44baf9 00921.548fb6dd 01013.c6cf4f54 01017.11a80131 01227.04a4f94c
    01353.369f79f8
    """,
]

# The text that only `parse_mail` recovers, for a message or two of each kind.
RECOVERED = {
    "00263.13fc73e0": "いつまで営業できるか",
    "00708.89f1f910": "不好意思打攪您",
    "00789.ffe4e3c5": "РЕАЛЬНЫЕ",
    "01007.255b826a": "bulunduğumuz",
    "00228.238a0547": "按这里进入",
    "01045.21a9ee89": "İstediğiniz",
    "00313.fab744bf": "Degerli SMSTR",
    "00853.ee1fe2f2": "This sf.net email",
    "00204.4cf15f97": "Marketing Department",
    "01214.973b4598": "PROFESSIONAL",
    "00384.ffe5f36f": "secret weapon",
    "00921.548fb6dd": "부동산정보",
    "raw_email5.eml": "Envoyé",
    "raw_email_incorrect_header.eml": "Stop adware",
}


@pytest.fixture(scope="module")
def raw_messages(unpacked):
    spam = [(path.name[:14], path) for path in unpacked("spamassassin").rglob("*.*")]
    samples = [(path.name, path) for path in unpacked("mime-samples").rglob("*.eml")]
    assert (len(spam), len(samples)) == (6046, 74)
    return [(name, path.read_bytes()) for name, path in spam + samples]


def test_words_match_reference_except_known_differences(raw_messages):
    differing = set()
    for name, raw in raw_messages:
        mail = parse_mail(raw)
        for actual, expected in zip(
            (mail.subject, mail.body), parse_subject_and_body(raw), strict=True
        ):
            if Counter(split_words(actual)) != Counter(split_words(expected)):
                differing.add(name)
    known = set(" ".join(KNOWN_DIFFERENCES).split())
    assert differing <= known
    # html.parser's handling of unfinished markup varies between Python's patch releases.
    assert len(known - differing) <= 3


@pytest.mark.parametrize("name", RECOVERED)
def test_recovered_text(raw_messages, name):
    mail = parse_mail(dict(raw_messages)[name])
    assert RECOVERED[name] in mail.subject + mail.body


def test_real_mail_and_posts_are_recognized(raw_messages, unpacked):
    posts = [(path, path.read_bytes()) for path in unpacked("20newsgroups").glob("*/*/*")]
    assert len(posts) == 18_846
    assert [name for name, raw in raw_messages + posts if not looks_like_mail(raw[:4096])] == []
