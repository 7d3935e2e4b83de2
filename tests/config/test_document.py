import pytest

from mlassess.config.document import parse_value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[Churn?, a?b]", ["Churn?", "a?b"]),
        ("[?, ?, ? ]", ["?", "?", "?"]),
        ("{Paid?: [no?, 'yes?', \"?\"]}", {"Paid?": ["no?", "yes?", "?"]}),
    ],
)
def test_a_question_mark_between_brackets_is_text(text, expected):
    assert parse_value(text) == expected
