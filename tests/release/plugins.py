"""Plugins that stored models refer to by name. Their output is frozen with those models."""

import sparsefeat as sf


@sf.plugin("catalogue.ending")
def extract_suffixes(text, length=2):
    return [word[-length:] for word in text.split()]


@sf.score_plugin("catalogue.length")
def count_characters(text):
    return len(text)


@sf.frames_plugin("catalogue.letters")
def count_letters(text):
    return [[len(word), word.count("e")] for word in text.split()]
