import base64
import shutil
import subprocess
from email.message import EmailMessage

import pytest
from asn1crypto.cms import ContentInfo

from sparsefeat import limits
from sparsefeat.io.mail import looks_like_mail, parse_mail

CZECH = "Příliš žluťoučký kůň úpěl ďábelské ódy, a proto jsme šli raději domů přes náměstí."
RUSSIAN = "Добрый день! Посмотрите, пожалуйста, третий раздел отчёта до четверга."
CHINESE = "本厂专业生产各类节能灯具，价格优惠，质量保证，欢迎来电索取最新产品目录和报价单。"
JAPANESE = "昨日の測定結果を共有フォルダに置きました。明日までに確認していただけますか。"


def make_part(content_type, body, *headers):
    return b"\n".join([b"Content-Type: " + content_type, *headers, b"", body])


def make_multipart(subtype, *parts, boundary=b"cut"):
    body = (
        b"".join(b"--%b\n%b\n" % (boundary, content) for content in parts) + b"--%b--\n" % boundary
    )
    return make_part(b'multipart/%b; boundary="%b"' % (subtype, boundary), body)


def make_encoded_part(encoding, body, content_type=b"text/plain; charset=utf-8"):
    return make_part(content_type, body, b"Content-Transfer-Encoding: " + encoding)


def parse_body_text(raw):
    return " ".join(parse_mail(raw).body.split())


@pytest.fixture(params=["alone", "in a multipart", "forwarded"])
def wrap(request):
    """The three routes that a part can take must give the same text."""
    return {
        "alone": lambda raw: raw,
        "in a multipart": lambda raw: make_multipart(b"mixed", raw, boundary=b"outer"),
        "forwarded": lambda raw: make_part(b"message/rfc822", raw),
    }[request.param]


CLEAN = "From: Ann <ann@example.com>\nTo: bo@example.org\nSubject: Café\n at ten\n\nOne\ntwo\n"


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("Subject:", "SUBJECT :").encode(),
        b"\n\n" + CLEAN.encode(),
        b"From ann@example.com Sat Jan  3 01:05:34 2026\n" + CLEAN.encode(),
        b" relay!host!ann\n" + CLEAN.encode(),
        b"Message-ID: <[a@b]>\n" + CLEAN.encode(),
        b"Received: from a\nby a badly folded line\n" + CLEAN.encode(),
        CLEAN.replace("\n\n", "\n").encode(),
    ],
)
def test_message_variants_parse_equally(raw):
    sender, to = "Ann <ann@example.com>", "bo@example.org"
    assert parse_mail(raw) == ("Café at ten", sender, to, "One\ntwo\n", "", "", (), ())
    assert looks_like_mail(raw)


def test_empty_and_headerless_input():
    assert parse_mail(b"") == ("", "", "", "", "", "", (), ())
    assert parse_body_text(b"Just a line\nand another") == "Just a line and another"
    assert parse_mail(b"Subject: only").subject == "only"


def test_requested_headers():
    raw = b"Received: a\nX-Empty:\nreceived: b\n c\nSubject: s\nTo: x\nTo: y\n\nCc: in the body"
    mail = parse_mail(raw, ["RECEIVED", "x-empty", "Cc", "Subject", "a(b", "Rec"])
    assert mail.extra == ("a\nb c", "", None, "s", None, None)
    assert mail.to == "x, y"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b"=?utf-8?q?a=C3?=\n =?UTF-8?Q?=A9_b?=", "aé b"),
        (b"Re:=?iso-8859-1?q?=E9?=t =?utf-8?b?w6k?=", "Re:ét é"),
        (b"=?bogus?q?caf=E9?=", "café"),
        (b"=?iso-8859-2*cs?q?=E8?=", "č"),
        (b"=?utf-8?q?why? not=0Anow?=", "why? not now"),
        (b"is x=?y", "is x=?y"),
        ("会議".encode("iso-2022-jp"), "会議"),
        (b"=?gb2312?b?%b?=" % base64.b64encode("鲁迅".encode("gbk")), "鲁迅"),
    ],
)
def test_encoded_headers(value, text):
    assert parse_mail(b"Subject: " + value + b"\n\n").subject == text


@pytest.mark.parametrize("content_type", [b"text/plain; charset=koi8-r", b"text/plain"])
def test_raw_headers_follow_the_body(content_type):
    raw = "Subject: Да\n".encode("koi8-r") + make_part(content_type, RUSSIAN.encode("koi8-r"))
    assert parse_mail(raw).subject == "Да"


@pytest.mark.parametrize(
    ("text", "actual", "label", "reported"),
    [
        (CZECH, "iso-8859-2", '"ISO-8859-2"', False),
        (CZECH, "utf-8-sig", "iso-8859-1", False),
        (CZECH, "utf-8", "us-ascii", False),
        (CZECH, "utf-8-sig", "us-ascii", False),
        (CZECH, "utf-8", "bogus", False),
        (CZECH, "cp1250", "bogus", True),
        ("It’s €5", "cp1252", "iso-8859-1", False),
        ("Only £5 at the café", "cp1252", "us-ascii", True),
        (RUSSIAN, "cp1251", "", True),
        (RUSSIAN, "koi8-r", "unknown-8bit", True),
        (CHINESE, "gbk", "x-user-defined", True),
        ("㐀€", "gb18030", "gb2312", False),
        ("嘅", "big5hkscs", "big5", False),
        ("회의 안내", "cp949", "windows-949", False),
        ("회의 안내", "cp949", "cp949", False),
        ("회의 안내", "iso-2022-kr", "iso-2022-kr", False),
        ("Grüße", "cp850", "ibm850", False),
        ("①会議", "euc_jis_2004", "euc-jp", False),
        ("ｶﾅ会議", "iso2022_jp_ext", "iso-2022-jp", False),
        ("Meet at the café!", "utf-8", "utf-16", False),
        ("Meet at the cafe", "ascii", "utf-16le", False),
        ("Meet at the cafe", "ascii", "unicode", False),
        ("電子郵件", "gbk", "gb2312", False),
        ("똠방각하", "cp949", "ks_c_5601-1987", False),
        (JAPANESE, "iso-2022-jp", "", True),
        (JAPANESE, "cp932", "x-sjis", False),
        ("a\\x41 café", "utf-8", "unicode_escape", False),
        ("café", "cp1252", "zlib", True),
    ],
)
def test_charsets(wrap, text, actual, label, reported):
    mail = parse_mail(
        wrap(make_part(b"text/plain; charset=" + label.encode(), text.encode(actual)))
    )
    assert (mail.body, bool(mail.problems)) == (text, reported)


def test_iso_2022_jp_has_nec_characters(wrap):
    payload = b"\x1b$B-j\x1b(B" + "会議室".encode("iso2022_jp") + b"\x1b$B-!\x1b(B"
    mail = parse_mail(wrap(make_part(b"text/plain; charset=ISO-2022-JP", payload)))
    assert (mail.body, mail.problems) == ("㈱会議室①", ())


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_true_utf16_declaration(wrap, codec):
    content_type = b"text/plain; charset=" + codec.encode()
    raw = make_encoded_part(b"base64", base64.encodebytes(RUSSIAN.encode(codec)), content_type)
    assert parse_body_text(wrap(raw)) == RUSSIAN


def test_meta_tag_cannot_declare_utf16():
    page = '<meta charset="utf-16"><p>Un café!'.encode()
    assert parse_body_text(make_part(b"text/html", page)) == "Un café!"


def test_raw_utf8_header_is_independent_of_the_body():
    raw = "Subject: Café\n".encode() + make_part(b"text/plain; charset=koi8-r", b"\xe4\xc1")
    mail = parse_mail(raw)
    assert (mail.subject, mail.body) == ("Café", "Да")


@pytest.mark.parametrize(
    "parameter",
    [
        b"charset*=us-ascii'en'iso-8859-2",
        b"CHARSET*=''iso%2D8859%2D2",
        b'charset*1="8859-2";\n charset*0="iso-"',
        b"charset*0*=''iso%2D; charset*1=8859-2",
    ],
)
def test_rfc_2231_charset(wrap, parameter):
    mail = parse_mail(wrap(make_part(b"text/plain; " + parameter, CZECH.encode("iso8859-2"))))
    assert (mail.body, mail.problems) == (CZECH, ())


@pytest.mark.parametrize("parameter", [b"boundary*=''c%75t", b'boundary*0="c"; boundary*1=ut'])
def test_rfc_2231_boundary(wrap, parameter):
    mail = parse_mail(wrap(make_part(b"multipart/mixed; " + parameter, b"--cut\n\nhi\n--cut--\n")))
    assert (mail.body, mail.problems) == ("hi", ())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"> inter \n> nat \n> ional\n", "> international\n"),
        (b">> deep \n> shallow \nplain", ">> deep \n> shallow \nplain"),
        (b"Where \n From  \nhere", "WhereFrom here"),
        (b"bye \n-- \nAnn", "bye \n-- \nAnn"),
        (b"one \n\ntwo", "one\ntwo"),
    ],
)
def test_flowed_lines_are_joined_at_equal_quote_depth(body, expected):
    assert parse_mail(make_part(b'text/plain; DelSp="Yes"; format=flowed', body)).body == expected
    assert parse_mail(make_part(b"text/plain; delsp=yes", body)).body == body.decode()


def test_every_inline_text_part_is_body(wrap):
    parts = [make_part(b"text/markdown", b"one"), make_part(b"text/x-diff", b"two")]
    attached = make_part(b"text/csv", b"three", b"Content-Disposition: attachment")
    assert parse_body_text(wrap(make_multipart(b"mixed", *parts, attached))) == "one two"


@pytest.mark.parametrize(
    ("subtype", "media_type"), [(b"alternative", b"text/calendar"), (b"related", b"text/css")]
)
def test_auxiliary_text_part_does_not_replace_the_body(subtype, media_type):
    parts = make_part(b"text/html", b"<p>Invitation"), make_part(media_type, b"data")
    mail = parse_mail(make_multipart(subtype, *parts))
    assert (mail.body, mail.attachments) == ("Invitation", media_type.decode())


@pytest.mark.parametrize("invalid", [b"!", b"\xa0", b"\0", b"-*", b" "])
@pytest.mark.parametrize("index", [0, 21, 76, 77, 130])
def test_base64_ignores_invalid_characters(wrap, invalid, index):
    encoded = base64.encodebytes(CZECH.encode())
    raw = make_encoded_part(b"base64", encoded[:index] + invalid + encoded[index:])
    assert parse_body_text(wrap(raw)) == CZECH


@pytest.mark.parametrize("encoded", [b"aGVs bG8g d29y bGQ=\n", b"aGVsbG!\n8gd29ybGQ=\n"])
def test_base64_ignores_invalid_characters_in_short_lines(wrap, encoded):
    assert parse_body_text(wrap(make_encoded_part(b"base64", encoded))) == "hello world"


def make_signed_part(content, media_type=b"application/pkcs7-mime; smime-type=signed-data"):
    signed = {
        "version": "v1",
        "digest_algorithms": [],
        "encap_content_info": {"content_type": "data", "content": content},
        "signer_infos": [],
    }
    der = ContentInfo({"content_type": "signed_data", "content": signed}).dump()
    headers = b"Content-Transfer-Encoding: base64", b"Content-Disposition: attachment"
    return make_part(media_type, base64.encodebytes(der), *headers)


def test_opaque_signed_content_is_body(wrap):
    entity = make_multipart(b"mixed", b"\nSigned text", make_part(b"image/png", b"x"))
    signed = make_signed_part(entity.replace(b"\n", b"\r\n"))
    for raw in signed, make_signed_part(signed, b"application/x-pkcs7-mime"):
        mail = parse_mail(wrap(raw))
        assert (mail.body, mail.attachments.split()[-1]) == ("Signed text", "image/png")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("smime -sign -nodetach -signer cert -inkey key -in content", "Agreed."),
        ("cms -sign -nodetach -stream -signer cert -inkey key -in content", "Agreed."),
        ("cms -encrypt -in content cert", ""),
    ],
)
def test_smime_from_openssl(tmp_path, command, expected):
    (tmp_path / "content").write_bytes(make_part(b"text/plain", b"Agreed.\n"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=example.org"
    for arguments in f"{request} -keyout key -out cert", command:
        result = subprocess.run(
            ["openssl", *arguments.split()], cwd=tmp_path, check=True, capture_output=True
        )
    mail = parse_mail(result.stdout)
    assert (mail.body.strip(), bool(mail.problems)) == (expected, not expected)


def test_overlong_asn1_tag_is_reported():
    mail = parse_mail(make_part(b"application/pkcs7-mime", b"\x3f" + b"\xff" * 2**20 + b"\x01"))
    assert mail.problems == ("An S/MIME part is encrypted or corrupt, and was not read.",)


def test_signed_file_and_corrupt_smime_are_attachments():
    for raw in make_signed_part(b"%PDF-1.4"), make_signed_part(b"\ntext")[:-20]:
        mail = parse_mail(raw)
        assert (mail.body, mail.attachments) == ("", "application/pkcs7-mime")


def test_one_invalid_byte_keeps_declared_charset():
    mail = parse_mail(make_part(b"text/plain; charset=utf-8", CZECH.encode() + b"\xff"))
    assert mail.body == CZECH + "\ufffd"
    assert mail.problems == ("Some bytes are not valid utf-8 and were replaced.",)


def test_utf7_gives_no_lone_surrogate():
    assert (
        parse_body_text(make_part(b"text/plain; charset=utf-7", b"caf+AOk- +2AA-")) == "café \ufffd"
    )


@pytest.mark.parametrize("label", [b"", b"; charset=bogus", b"; charset=iso-8859-1"])
def test_html_declares_its_own_charset(label):
    page = '<meta charset="koi8-r"><p>Да'.encode("koi8-r")
    assert parse_body_text(make_part(b"text/html" + label, page)) == "Да"


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (make_encoded_part(b"base64", b"aGVsbG8=\n-- \nList footer"), "hello -- List footer"),
        (
            make_encoded_part(b"base64", b"aGVsbG8h\n\n____\nList footer."),
            "hello! ____ List footer.",
        ),
        (make_encoded_part(b"base64", b"aGVsbG8"), "hello"),
        (make_encoded_part(b"base64", b"aGVsbG8hY"), "hello!"),
        (make_encoded_part(b"base64", b"aGVsbG8=\nIHlvdQ==\n"), "hello you"),
        (make_encoded_part(b"base64", b"YWFh" * 12 + b" YWFh\nYWFh"), "a" * 42),
        (make_encoded_part(b"BASE64 ", b"aGVsbG8="), "hello"),
        (make_encoded_part(b"base64", b"Not encoded, after all."), "Not encoded, after all."),
        (
            make_encoded_part(b"base64", base64.b64encode("žluť".encode("utf-16")), b"text/plain"),
            "žluť",
        ),
        (make_encoded_part(b"quoted-printable", b"vi=\nag= \nra =C3=a9 1=Z"), "viagra é 1=Z"),
        (make_encoded_part(b"quoted-printable", "raw é =C3=A9".encode()), "raw é é"),
        (make_encoded_part(b"unheard-of", b"kept"), "kept"),
        (make_part(b"text", b"kept"), "kept"),
        (make_part(b"setext/plain", b"kept"), "kept"),
        (make_part(b"TEXT/HTML charset=us-ascii", b"<i>kept</i>"), "kept"),
        (make_part(b"text/plain; format=flowed; delsp=yes", b"via \ngra  \nnow"), "viagra now"),
    ],
)
def test_transfer_encodings_and_nonstandard_types(wrap, raw, text):
    assert parse_body_text(wrap(raw)) == text


def test_only_last_alternative_is_read(wrap):
    page = make_part(b"text/html", b'<a href="http://example.com/">Buy</a> now')
    related = make_multipart(b"related", page, make_part(b"image/png", b"x"), boundary=b"inner")
    mail = parse_mail(
        wrap(make_multipart(b"alternative", make_part(b"text/plain", b"decoy"), related))
    )
    assert (mail.body, mail.links) == ("Buy now", "http://example.com/")
    assert mail.attachments.split()[-1] == "image/png"


@pytest.mark.parametrize(("plain", "html"), [(b" \n", b"<p>text"), (b"text", b"<img src=a>&nbsp;")])
def test_empty_alternative_is_skipped(plain, html):
    raw = make_multipart(
        b"alternative", make_part(b"text/plain", plain), make_part(b"text/html", html)
    )
    assert parse_body_text(raw) == "text"


def test_attachments_are_listed_and_not_read():
    message = EmailMessage()
    message.set_content("See attached")
    message.add_attachment("secret", filename="notes.txt")
    message.add_attachment(b"%PDF", "application", "pdf")
    mail = parse_mail(bytes(message))
    assert (mail.body.strip(), mail.attachments) == ("See attached", "text/plain\napplication/pdf")


@pytest.mark.parametrize("encode", [False, True])
def test_a_bounce_keeps_the_returned_message(encode):
    inner = b"Subject: =?utf-8?q?Caf=C3=A9?=\nTo: x@example.com\n" + make_part(
        b"text/html", b"<p>Menu"
    )
    returned = make_part(b"message/rfc822", inner)
    if encode:
        returned = make_encoded_part(b"base64", base64.encodebytes(inner), b"message/rfc822")
    status = make_part(b"message/delivery-status", b"Action: failed\n\nStatus: 5.1.1")
    mail = parse_mail(make_multipart(b"report", b"\nNot delivered", status, returned))
    assert mail.body == "Not delivered\nCafé\nMenu"
    assert mail.attachments == "message/delivery-status\nmessage/rfc822"


def test_a_digest_holds_messages():
    raw = make_multipart(b"digest", b"\nSubject: one\n\nfirst", b"\nSubject: two\n\nsecond")
    assert parse_body_text(raw) == "one first two second"


@pytest.mark.parametrize("declared", [b"", b"; boundary=other"])
def test_a_missing_or_wrong_boundary_is_found(declared):
    body = b"--cut\n" + make_encoded_part(b"base64", b"aGVsbG8=") + b"\n--cut--\n"
    mail = parse_mail(make_part(b"multipart/mixed" + declared, body))
    assert (mail.body, len(mail.problems)) == ("hello", 1)


def test_malformed_multiparts_keep_text():
    assert parse_body_text(make_part(b"multipart/mixed; boundary=cut", b"no parts")) == "no parts"
    assert (
        parse_body_text(make_part(b"multipart/mixed; boundary=cut", b"--cut\n\ncut off"))
        == "cut off"
    )
    assert parse_body_text(make_multipart(b"mixed", b"no headers\n\nhere")) == "no headers here"
    assert parse_body_text(make_multipart(b"mixed", b"Hello\n\nthere")) == "Hello there"
    inner = make_multipart(b"alternative", b"\nplain", b"\nrich", boundary=b"cut.ALT")
    assert parse_body_text(make_multipart(b"mixed", inner)) == "rich"


def make_nested(depth):
    opening = b"Content-Type: multipart/mixed; boundary=%dx\n\n--%dx\n"
    return b"".join(opening % (level, level) for level in range(depth)) + b"\ncore"


def test_nesting_up_to_the_limit_is_read():
    assert parse_body_text(make_nested(limits.MIME_DEPTH)) == "core"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (make_nested(limits.MIME_DEPTH + 1), "nested"),
        # These two are deep enough to overflow fast-mail-parser's stack.
        (make_nested(50_000), "nested"),
        (
            make_multipart(
                b"mixed",
                make_encoded_part(
                    b"base64", base64.encodebytes(make_nested(50_000)), b"message/rfc822"
                ),
            ),
            "nested",
        ),
        (b"Content-Type: message/rfc822\n\n" * 5000, "nested"),
        (make_multipart(b"mixed", *[b""] * (limits.MIME_PARTS + 1)), "MIME parts"),
    ],
    ids=["just past", "very deep", "hidden in base64", "forwards", "wide"],
)
def test_past_a_limit_the_headers_remain(body, reason):
    mail = parse_mail(b"Subject: kept\n" + body)
    assert (mail.subject, mail.body) == ("kept", "")
    assert reason in mail.problems[-1]


def test_size_limits(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAIL_HEADER_BYTES", 100)
    mail = parse_mail(b"Subject: kept\n\n" + b"x" * 1000)
    assert (mail.subject, mail.body) == ("kept", "")
    assert "larger than 1,000 bytes" in mail.problems[0]
    mail = parse_mail(b"Subject: kept\n" + b"X: y\n" * 100 + b"\nbody")
    assert (mail.subject, mail.body, len(mail.problems)) == ("kept", "body", 1)


def test_many_unterminated_encoded_words():
    flood = b"Subject: " + b"=?a?q?" * 150_000
    assert parse_body_text(flood + b"\n" + make_multipart(b"mixed", flood + b"\n\ntext")) == "text"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "It was a dark night.\nFrom: a@example.com\nTo: b@example.com\n",
        "Note: bring a coat.\n\nIt may rain.",
        "Subject: the French Revolution\n\nAn essay.",
        "Subject: cheap meds\nwrite to a@example.com",
        "Title: Emma\nAuthor: Jane Austen\nDate: 1815\n\nEmma Woodhouse",
        "To: all staff\nFrom: the director\nSubject: parking\n\nA memo.",
        "Received: three parcels and a letter.\n\nA diary.",
        "From the start: nothing worked.\nReason: unknown",
        "http://example.com/a\nhttp://example.com/b\n",
    ],
)
def test_prose_is_not_mail(text):
    assert not looks_like_mail(text.encode())


def test_the_sample_mailbox_is_clean(sample_mailbox):
    raw_messages = [path.read_bytes() for path in sample_mailbox.glob("*/*/*.eml")]
    mails = [parse_mail(raw) for raw in raw_messages]
    assert len({mail.body for mail in mails}) == 150
    assert len({mail.to for mail in mails}) == 4
    assert all(mail.subject and mail.body and not mail.problems for mail in mails)
    assert all(map(looks_like_mail, raw_messages))
