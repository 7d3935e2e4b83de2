"""How free text is split into words, in new runs and in saved ones."""

from dataclasses import asdict

import pandas as pd
import pytest

from mlassess.features.arrays import Arrays
from mlassess.features.text import Words
from mlassess.store.migrations import to_format_3


def differ(words, first, second):
    terms = words.transform(Arrays({"x": pd.Categorical([first, second])}, 2)).toarray()
    assert terms.any()
    return (terms[0] != terms[1]).any()


def fitted(*texts):
    return Words.fit("x", Arrays.of(pd.DataFrame({"x": pd.Categorical(texts * 2)})))


@pytest.mark.parametrize("pair", [("मिला", "मैला"), ("ভাল", "ভুল"), ("ดี", "ดู")])
def test_words_that_differ_in_a_combining_mark_are_two(pair):
    assert differ(fitted(*pair), *pair)


def test_an_accent_may_be_a_character_of_its_own():
    assert not differ(fitted("caf\u00e9"), "caf\u00e9", "cafe\u0301")


def test_a_run_of_format_2_still_ends_a_word_at_a_mark():
    saved = asdict(fitted("म ल"))
    del saved["tokenizer"]
    predictor = {"pipelines": [{"features": {"blocks": [{"words": saved}]}}]}
    to_format_3("predictor.json", predictor)
    assert not differ(Words(**saved), "मिला", "मैला")
