import unittest

from words import words


class WordsTest(unittest.TestCase):
    def test_punctuation_is_dropped(self):
        self.assertEqual(words("Don't stop, Ada!"), ["don't", "stop", "ada"])
