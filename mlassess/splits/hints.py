"""What a column's name suggests. It only orders candidates, and breaks ties that data cannot."""

import re

ENTITY = (
    r"\b(customer|client|user|member|account|patient|subject|participant|person|household|student|"
    r"employee|player|speaker|device|hospital|site|school) ?(id|no|number|name)?$|^id$"
)
ID = rf"{ENTITY}|\b(id|uuid|guid|code)$"
# Whether new customers or known postcodes will come, no table can say.
RECURRING = (
    r"\b(post ?code|postal|zip\w*|city|town|county|state|country|region|district|area|"
    r"neighbou?rhood|type|kind|category|class|model|brand|product|sku|item|store|shop)s?\b"
)
TIME = r"^(date|time|datetime|timestamp|year|month|week|day|period|t)$"
SUBJECT_DATE = (
    r"birth|expir|hire|\b(born|dob|join\w*|sign(ed)? ?up|regist\w*|enrol\w*|since|due|renew\w*|"
    r"death|founded|built|first|last|(account|contract|member\w*) (start|end|open\w*))\b|customer$"
)


def words(name: str) -> str:
    """A column's name as lower-case words with spaces between: `saleDate` is `sale date`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_like(name: str, pattern: str) -> bool:
    return bool(re.search(pattern, words(name)))
