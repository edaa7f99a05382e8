"""What a header's words suggest. They order the readings of a table and break ties, and confirm nothing."""

import re

from llp_lightning.tables.table import folded

_TEXTS = "texts|rows|reviews|tweets|posts|messages|responses|respondents|answers|tickets|documents|votes"
_PLURAL = r"[a-z]+[^su\W]s"
_LABEL = r"(true|gold|predicted)?[ _-]?(labels?|class|target)([ _-]\w+)?|y(_true)?|gold|(ground.)?truth"

#: True labels, which are never a key unless the user names them.
LABEL_LIKE = re.compile(_LABEL)
CLASS_LIKE = re.compile(rf"{_LABEL}|(.*[ _])?(sentiment|category|topic|polarity|outcome|rating|stars|score|type)")
KEYWORD_TABLE = re.compile(rf"{CLASS_LIKE.pattern}|(.*[ _])?((key|seed)? ?words?|terms?|phrases?)")
NOTES = re.compile(r"notes?|remarks?")
COUNT = re.compile(rf"(.*[ _])?(count|freq(uency)?)|n|{_TEXTS}")
PERCENT = re.compile(r".*(p(er|our|or|ro) ?[cz]ent|pct|%).*")
SHARE = re.compile(rf".*(rate|share|ratio(?!n)|proportion|fraction).*|{PERCENT.pattern}")
VALUE = re.compile(rf"{COUNT.pattern}|(.*[ _])?(share|proportion|fraction|percent(age)?|pct|value)|%")
RATING = re.compile(r"(.*[ _])?(rating|stars?|score|mean|average|avg)([ _].*)?")
TIME = re.compile(r"(.*[ _])?(period|date|day|week|month|quarter|year|season|wave|monat|quartal|jahr)")
NO_CLASS = re.compile(r"(.*[ _])?(year|yr|month|week|id|code|rank)|#|nr\.?|no\.")
SIZE = re.compile(
    rf"n|size|count|sum|all|gesamt|summe|{_TEXTS}|((grand|row|overall|{_PLURAL})[ _])?totals?"
    rf"|(total|n|num|number|no\.?|#)[ _](of[ _])?(\w+[ _])*(n|count|size|total|{_PLURAL})"
    r"|(sample|group|bag|base)[ _]size"
)
#: A size, or just as well a class: 'Wrong size', 'Total loss'.
MAYBE_SIZE = re.compile(r"(.*[ _])?totals?([ _].*)?|(n|num|number|no\.|no of|#)[ _].+|.+[ _]size")
TOTAL_ROW = re.compile(r"(.* )?(sub)?totals?( .*|:)?|all( .*)?|sum|overall|average|mean|gesamt|summe")


def says(words: re.Pattern[str], header: str) -> bool:
    return bool(words.fullmatch(folded(header)))
