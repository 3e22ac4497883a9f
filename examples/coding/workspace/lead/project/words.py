"""Splits a text into words."""

import re


def words(text):
    """Returns the words of a text in lower case, in their order."""
    return re.findall(r"\w+(?:'\w+)*", text.lower())
