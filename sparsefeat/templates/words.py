"""Templates over a text field's tokens."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import ClassVar

from sparsefeat.data.columns import DEFAULT_FIELD
from sparsefeat.data.spans import Spans
from sparsefeat.errors import SpecError
from sparsefeat.templates.base import Atom, format_namespace, require_field
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.registry import register
from sparsefeat.text.tokenizer import Tokenizer, Tokens, build_character_ngrams

_MAX_NGRAM_LENGTH = 2**16


@dataclass(frozen=True, repr=False)
class TextAtom(Atom):
    """The base class of the word and character templates."""

    prefix: ClassVar[str]

    field: str = DEFAULT_FIELD
    _: KW_ONLY
    counts: bool = False
    tokenizer: Tokenizer | None = None

    def __post_init__(self) -> None:
        require_field(self.field, self)
        if not isinstance(self.tokenizer, Tokenizer | None):
            raise SpecError(
                f"tokenizer takes an sf.Tokenizer, got {self.tokenizer!r}. "
                "Wrap a function as sf.Tokenizer(function=...)."
            )

    @property
    def namespace(self) -> str:
        return format_namespace(self.prefix, self.field, DEFAULT_FIELD)

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.field,)

    @property
    def repeats(self) -> str:
        return "add" if self.counts else "once"

    def _get_tokens(self, batch: Batch) -> Tokens:
        return batch.tokens(self.field, self.tokenizer)


@register("Unigram")
@dataclass(frozen=True, repr=False)
class Unigram(TextAtom):
    """Each word of a field: the first template to try on any text.

    Parameters
    ----------
    field : str
        A field of texts, or of lists of tokens.
    counts : bool
        Count repeats instead of giving 1 for presence. Use it before `TfIdf`.
    tokenizer : Tokenizer, optional
        Overrides the featurizer's. Each different one reads the field again.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Featurizer(sf.Unigram(counts=True)).features("Cheap, cheap Viagra")
    {'UNIGRAM:cheap': 2.0, 'UNIGRAM:viagra': 1.0}
    """

    prefix = "UNIGRAM"

    def emit(self, batch: Batch) -> Spans:
        return self._get_tokens(batch).words


@register("Bigram")
@dataclass(frozen=True, repr=False)
class Bigram(TextAtom):
    """Each pair of neighboring words; `#` marks the start.

    It captures negation and phrases, and the words of scripts that have no spaces.

    Parameters
    ----------
    field, counts, tokenizer
        As for `Unigram`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Featurizer(sf.Bigram()).features("cheap viagra")
    {'BIGRAM:# cheap': 1.0, 'BIGRAM:cheap viagra': 1.0}
    """

    prefix = "BIGRAM"

    def emit(self, batch: Batch) -> Spans:
        return self._get_tokens(batch).build_ngrams(2, 2, start_marker=True)


@dataclass(frozen=True, repr=False)
class _NGramAtom(TextAtom):
    n: int | tuple[int, int] = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "n", validate_ngram_range(self.n, self))

    @property
    def _length_range(self) -> tuple[int, int]:
        return (self.n, self.n) if isinstance(self.n, int) else self.n

    @property
    def density(self) -> int:
        return self._length_range[1] - self._length_range[0] + 1


@register("NGram")
@dataclass(frozen=True, repr=False)
class NGram(_NGramAtom):
    """Each sequence of `n` words; from `n=2`, `#` marks the start of the text.

    Parameters
    ----------
    n : int or (int, int)
        One length, or the shortest and longest. Each length adds a feature per word.
    field, counts, tokenizer
        As for `Unigram`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> list(sf.Featurizer(sf.NGram(n=3)).features("buy cheap viagra"))
    ['NGRAM:# buy cheap', 'NGRAM:buy cheap viagra']
    """

    prefix = "NGRAM"

    def emit(self, batch: Batch) -> Spans:
        return self._get_tokens(batch).build_ngrams(*self._length_range, start_marker=True)


@register("SkipGram")
@dataclass(frozen=True, repr=False)
class SkipGram(TextAtom):
    """Each ordered pair of words with 1 to `skip` words between them. Add `Bigram` for neighbors.

    Parameters
    ----------
    skip : int
        The maximum number of skipped words. Each unit adds a feature per word.
    field, counts, tokenizer
        As for `Unigram`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> list(sf.Featurizer(sf.SkipGram(skip=2)).features("not at all good"))
    ['SKIPGRAM:not all', 'SKIPGRAM:not good', 'SKIPGRAM:at good']
    """

    prefix = "SKIPGRAM"

    skip: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _is_length(self.skip):
            raise SpecError(f"SkipGram needs an integer skip >= 1, got {self.skip!r}.")

    @property
    def density(self) -> int:
        return 2 * self.skip

    def emit(self, batch: Batch) -> Spans:
        return self._get_tokens(batch).build_skipgrams(int(self.skip))


@register("CharNGram")
@dataclass(frozen=True, repr=False)
class CharNGram(_NGramAtom):
    """Each sequence of `n` characters of the tokens, with one space between and around them.

    It helps with short texts, misspellings and inflection, at about 15 features per word.

    Parameters
    ----------
    n : int or (int, int)
        One length, or the shortest and longest.
    within_words : bool
        Keep n-grams inside one word and its two spaces. A word that is too short gives itself.
    field, counts, tokenizer
        As for `Unigram`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> list(sf.Featurizer(sf.CharNGram(n=4)).features("Go on"))
    ['CHARNGRAM: go ', 'CHARNGRAM:go o', 'CHARNGRAM:o on', 'CHARNGRAM: on ']
    """

    prefix = "CHARNGRAM"

    n: int | tuple[int, int] = (3, 5)
    within_words: bool = False

    @property
    def density(self) -> int:
        return 5 * super().density

    def emit(self, batch: Batch) -> Spans:
        pieces = self._get_tokens(batch).pad_with_spaces(self.within_words)
        return build_character_ngrams(pieces, *self._length_range, keep_short=self.within_words)


def validate_ngram_range(n: object, owner: Atom) -> int | tuple[int, int]:
    """Return `n` as one length or a pair of lengths."""
    if _is_length(n):
        return int(n)  # type: ignore[call-overload,no-any-return]
    if isinstance(n, tuple | list) and len(n) == 2 and all(map(_is_length, n)) and n[0] <= n[1]:
        return int(n[0]), int(n[1])
    raise SpecError(
        f"{type(owner).__name__} needs n as a length from 1 to {_MAX_NGRAM_LENGTH:,}, or as "
        f"(shortest, longest); got {n!r}."
    )


def _is_length(value: object) -> bool:
    return isinstance(value, Integral) and 1 <= int(value) <= _MAX_NGRAM_LENGTH
