"""The responses to spamd's commands, from the current contents of a model file."""

import logging
import os
from urllib.parse import quote

from sparsefeat import __version__
from sparsefeat.errors import InputError, SparsefeatError
from sparsefeat.explain.results import escape_control_characters
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.server.headers import add_headers, remove_spam_headers, split_message
from sparsefeat.server.protocol import PONG, Request, RequestError, Status, format_response
from sparsefeat.server.spam_filter import Classification, SpamFilter
from sparsefeat.workflows.model_store import ModelStore

logger = logging.getLogger("sparsefeat")

# Mail rules expect SpamAssassin's scale, on which the usual threshold is 5.
_POINTS = 10
_SCORE_DIGITS = 4
_REPORTED_FEATURES = 10
_MAX_NAME_LENGTH = 60
_LOCK_TIMEOUT = 60
_WARM_UP_MESSAGE = b"Subject: a b\nContent-Type: text/html\n\n<p>c d \xc3\xa9"


class CommandHandler:
    """Answers requests. It is thread-safe, and follows changes of the model file."""

    def __init__(
        self, path: str | os.PathLike[str], positive: str | None, allow_tell: bool
    ) -> None:
        self._store, self._positive, self._allow_tell = ModelStore(path), positive, allow_tell
        self._filter = SpamFilter(self._store.get_model(), positive)
        self._last_error = ""
        # Load or compile the kernels before a client waits for them.
        self._filter.list_top_features(self._filter.classify_message(_WARM_UP_MESSAGE, None), 1)

    def respond(self, request: Request) -> bytes:
        if request.command in ("PING", "SKIP"):
            return PONG if request.command == "PING" else b""
        header_section, body = split_message(request.message)
        header_section = remove_spam_headers(header_section)
        message, user = header_section + body, request.headers.get("user")
        if request.command == "TELL":
            return self._learn_message(request, message, user)
        spam_filter = self._get_filter()
        result = spam_filter.classify_message(message, user)
        score, required = _format_scores(result)
        headers = {"Spam": f"{result.is_spam} ; {score} / {required}"}
        match request.command:
            case "CHECK":
                return format_response(headers)
            case "HEADERS" | "PROCESS":
                content = add_headers(header_section, _build_spam_headers(result))
                content += body if request.command == "PROCESS" else b""
            case "SYMBOLS":
                features = spam_filter.list_top_features(result, _REPORTED_FEATURES)
                names = (_quote_text(feature.name) for feature in features)
                content = ",".join(names).encode() + b"\r\n" * (request.version < (1, 3))
            case "REPORT_IFSPAM" if not result.is_spam:
                content = b""
            case _:
                content = _format_report(spam_filter, result).encode(errors="backslashreplace")
        # Before version 1.3, a client expects a single header.
        length = {"Content-length": len(content)}
        if request.version < (1, 3):
            return format_response(length if request.command == "PROCESS" else headers, content)
        return format_response(length | headers, content)

    def _get_filter(self) -> SpamFilter:
        """Return the filter of the file's model, or the last one while the file is unusable."""
        try:
            if (model := self._store.get_model()) is not self._filter.model:
                self._filter = SpamFilter(model, self._positive)
            self._last_error = ""
        except SparsefeatError as error:
            if str(error) != self._last_error:
                logger.warning("Still using the previous model. %s", error)
            self._last_error = str(error)
        return self._filter

    def _learn_message(self, request: Request, message: bytes, user: str | None) -> bytes:
        if not self._allow_tell:
            raise RequestError(Status.EX_NOPERM, "TELL is not enabled over TCP.")
        # There is no remote database to report to, and a learned message cannot be removed.
        if "local" not in request.parse_list_header("set"):
            return format_response({})
        message_class = request.headers.get("message-class", "").lower()
        if message_class not in ("spam", "ham") or "local" in request.parse_list_header("remove"):
            cause = "Set: local needs a Message-class of spam or ham, and no Remove: local."
            raise RequestError(Status.EX_PROTOCOL, cause)

        def learn_message(model: Pipeline) -> None:
            SpamFilter(model, self._positive).learn_message(message, user, message_class == "spam")

        try:
            self._store.update_model(learn_message, _LOCK_TIMEOUT)
        except SparsefeatError as error:
            logger.warning("TELL failed. %s", error)
            status = Status.EX_DATAERR if isinstance(error, InputError) else Status.EX_TEMPFAIL
            raise RequestError(status, "Nothing was learned; see the server's log.") from error
        return format_response({"DidSet": "local"})


def _format_scores(result: Classification) -> tuple[str, str]:
    """Return the score and the threshold. Clients compare them, so rounding keeps their order."""
    required = max(round(_POINTS * result.threshold, _SCORE_DIGITS), 10**-_SCORE_DIGITS)
    score = _POINTS * result.probability
    score = max(score, required) if result.is_spam else min(score, required - 10**-_SCORE_DIGITS)
    return f"{score:.{_SCORE_DIGITS}f}", f"{required:.{_SCORE_DIGITS}f}"


def _build_spam_headers(result: Classification) -> dict[str, str]:
    score, required = _format_scores(result)
    answer, label = ("Yes", result.spam_class) if result.is_spam else ("No", result.ham_class)
    return {
        "X-Spam-Checker-Version": f"sparsefeat {__version__}",
        **({"X-Spam-Flag": "YES"} if result.is_spam else {}),
        "X-Spam-Level": "*" * int(float(score)),
        "X-Spam-Status": f"{answer}, score={score} required={required} class={_quote_text(label)}",
    }


def _format_report(spam_filter: SpamFilter, result: Classification) -> str:
    lines = [
        f"The probability of spam is {result.probability:.4f}, and the threshold is "
        f"{result.threshold:.4f}.",
        "Top features; a positive contribution is evidence of spam:",
        # Exim copies a report into a header, so names must not contain line breaks.
        *(
            f"{item.amount:+8.4f} {escape_control_characters(item.name, _MAX_NAME_LENGTH)}"
            for item in spam_filter.list_top_features(result, _REPORTED_FEATURES)
        ),
    ]
    return "\n".join(lines) + "\n"


def _quote_text(text: str) -> str:
    """Return ASCII without commas, white space or control characters, and of bounded length."""
    return quote(text[:_MAX_NAME_LENGTH], safe="/:()=", errors="backslashreplace")
