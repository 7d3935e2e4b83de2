"""Free text: tf-idf of its words and word pairs, and a few numbers that sum those up."""

import threading
import unicodedata
import weakref
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess.array_types import Floats
from mlassess.features.arrays import Arrays
from mlassess.features.target import FOLDS, Responses

Sparse = Any  # a CSR matrix
Tokenizer = Literal["letters", "letters_and_marks"]

_HASHES = 2**22
_MOST_TERMS, _TOPIC_TERMS, _TOPICS = 40_000, 2_000, 16
_TOPIC_SIZE = 0.3  # beside a score, which is in the target's deviations
_DIGITS = 5

_counted: dict[tuple[int, Tokenizer], Sparse] = {}
_counting = threading.Lock()


@cache
def _token_pattern(tokenizer: Tokenizer) -> str:
    """Scripts that are written without spaces are read one character at a time."""
    letter = r"[^\W\u2e80-\u9fff\u0e00-\u0eff]"
    if tokenizer == "letters":
        return rf"{letter}+|[\w!?]"
    # Python takes a combining mark for no letter, but the vowels of Hindi and Bengali are such.
    marks = [one for one in map(chr, range(0xFE00)) if unicodedata.category(one)[0] == "M"]
    mark = f"[{''.join(marks)}]"
    return rf"{letter}+(?:{mark}+{letter}*)*|[\w!?]{mark}*"


def _term_counts(cells: pd.Categorical, tokenizer: Tokenizer) -> Sparse:
    """(rows, hashes). Each distinct text is read once: all folds share one list of categories.

    Hashing learns nothing from the texts, so sharing the counts leaks nothing.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    texts = cells.categories
    key = id(texts), tokenizer
    with _counting:
        if key not in _counted:
            written = texts.tolist()
            if tokenizer != "letters":  # a letter and its mark may be one character or two
                written = [unicodedata.normalize("NFC", text) for text in written]
            hasher = HashingVectorizer(
                token_pattern=_token_pattern(tokenizer),
                ngram_range=(1, 2),
                n_features=_HASHES,
                alternate_sign=False,
                norm=None,
            )
            # pandas codes a missing value as -1, which finds the empty text at the end.
            _counted[key] = hasher.transform([*written, ""])
            weakref.finalize(texts, _counted.pop, key)
    return _counted[key][cells.codes.astype(np.intp)]


@dataclass(frozen=True)
class Words:
    """One column for each term that two training rows share. A row has the length `size`."""

    column: str
    hashes: list[int]  # the commonest first
    idf: list[float]
    tokenizer: Tokenizer
    size: float = 1.0
    kind: Literal["words"] = "words"

    def __post_init__(self) -> None:
        if len(self.hashes) != len(self.idf) or not all(0 <= h < _HASHES for h in self.hashes):
            raise ValueError("its terms are damaged")

    @classmethod
    def fit(cls, column: str, table: Arrays) -> "Words":
        tokenizer: Tokenizer = "letters_and_marks"
        hashes, rows = np.unique(_term_counts(table[column], tokenizer).indices, return_counts=True)
        kept = np.argsort(-rows, kind="stable")[: min(_MOST_TERMS, np.count_nonzero(rows > 1))]
        idf = 1 + np.log((1 + len(table)) / (1 + rows[kept]))
        return cls(column, hashes[kept].tolist(), idf.round(2).tolist(), tokenizer)

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def width(self) -> int:
        return len(self.hashes)

    def transform(self, table: Arrays) -> Sparse:
        from sklearn.preprocessing import normalize

        terms = _term_counts(table[self.column], self.tokenizer)[:, self.hashes]
        terms.data = (1 + np.log(terms.data)) * np.array(self.idf)[terms.indices]
        return self.size * normalize(terms, copy=False)


@dataclass(frozen=True)
class TextSummary:
    """For models that need few columns: a linear model's scores, and the main topics by SVD."""

    words: Words
    scores: list[list[float]]  # (responses, terms)
    intercepts: list[float]
    topics: list[list[float]]  # (topics, the commonest terms)
    kind: Literal["text_summary"] = "text_summary"

    def __post_init__(self) -> None:
        shape = len(self.intercepts), self.words.width
        if np.shape(self.scores) != shape or np.shape(self.topics)[-1] > shape[1]:
            raise ValueError("it does not fit its terms")

    @classmethod
    def fit_transform(
        cls, words: Words, table: Arrays, responses: Responses
    ) -> tuple["TextSummary", Floats]:
        """With the training rows' own encoding, in which a row's scores come from other folds."""
        from sklearn.linear_model import Ridge
        from sklearn.utils.extmath import randomized_svd

        terms = words.transform(table)
        n_responses = responses.values.shape[1]

        def ridge(rows: Any) -> Any:
            model = Ridge(alpha=1.0, solver="sparse_cg", tol=1e-2)
            return model.fit(terms[rows], responses.values[rows], responses.weights[rows])

        common = terms[:, :_TOPIC_TERMS]
        left, strengths, topics = randomized_svd(common, _TOPICS, n_iter=2, random_state=0)
        spreads = (left * strengths).std(axis=0)
        varying = spreads > 1e-6
        whole = ridge(slice(None))
        summary = cls(
            words=words,
            scores=whole.coef_.reshape(n_responses, -1).round(_DIGITS).tolist(),
            intercepts=np.ravel(whole.intercept_).tolist(),
            topics=(_TOPIC_SIZE * topics[varying] / spreads[varying, None]).round(3).tolist(),
        )

        encoded = summary.of_terms(terms)
        encoded[:, :n_responses] = 0
        for fold in range(FOLDS):
            held = responses.folds == fold
            if held.any() and responses.weights[~held].any():
                scores = ridge(~held).predict(terms[held])
                encoded[held, :n_responses] = scores.reshape(-1, n_responses)
        return summary, encoded

    @property
    def columns(self) -> list[str]:
        return self.words.columns

    @property
    def width(self) -> int:
        return len(self.scores) + len(self.topics)

    def transform(self, table: Arrays) -> Floats:
        return self.of_terms(self.words.transform(table))

    def of_terms(self, terms: Sparse) -> Floats:
        parts = [terms @ np.array(self.scores).T + self.intercepts]
        if self.topics:
            parts.append(terms[:, : len(self.topics[0])] @ np.array(self.topics).T)
        return np.hstack(parts)
