"""The words of a message by the standard library alone: `email` and `html.parser`."""

import email
import email.policy
import re
from html.parser import HTMLParser

BLOCKS = re.compile(
    r"p|div|br|hr|h\d|t[dhr]|table|[uod]l|li|d[dt]|center|blockquote|pre|form|option|select|"
    r"textarea|address|marquee|caption|button|dir|menu|xmp"
)
INVISIBLE_TAGS = {"script", "style", "title", "iframe", "noembed", "noframes"}


class VisibleTextParser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.texts = []
        self.invisible_tag = None

    def handle_starttag(self, tag, attrs):
        if tag in INVISIBLE_TAGS:
            self.invisible_tag = self.invisible_tag or tag
        self.handle_data(" " if BLOCKS.fullmatch(tag) else "")

    def handle_endtag(self, tag):
        if tag == self.invisible_tag:
            self.invisible_tag = None
        self.handle_data(" " if BLOCKS.fullmatch(tag) else "")

    def handle_data(self, data):
        if not self.invisible_tag:
            self.texts.append(data)


def extract_text(part):
    if part.is_multipart():
        if part.get_content_type() == "message/delivery-status":
            return ""
        texts = [extract_text(child) for child in part.get_payload()]
        if part.get_content_subtype() == "alternative":
            return next((text for text in reversed(texts) if text.strip()), "")
        if part.get_content_maintype() == "message":
            texts.insert(0, part.get_payload(0).get("subject", ""))
        return "\n".join(texts)
    is_text = part.get_content_maintype() == "text"
    if not is_text or part.is_attachment():
        return ""
    data = part.get_payload(decode=True)
    charset = part.get_content_charset("us-ascii")
    try:
        text = data.decode(
            "cp1252" if charset in ("us-ascii", "iso-8859-1") else charset, "replace"
        )
    except LookupError:
        text = data.decode("cp1252", "replace")
    if part.get_content_subtype() != "html":
        return text
    parser = VisibleTextParser()
    parser.feed(text)
    parser.close()
    return "".join(parser.texts)


def parse_subject_and_body(raw):
    message = email.message_from_bytes(raw, policy=email.policy.default)
    return str(message.get("subject", "")), extract_text(message)


def split_words(text):
    return re.findall(r"\w+", text)
