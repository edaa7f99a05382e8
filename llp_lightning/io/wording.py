"""What a header's words suggest that its column holds.

Words only put the readings of a table in order, and break ties. It takes numbers to confirm a reading.
"""

import re
from collections.abc import Callable

from llp_lightning.io.table import folded

_TEXTS = "texts|rows|reviews|tweets|posts|messages|responses|respondents|answers|tickets|documents|votes"
_WRITING = (
    "(text|review|comment|feedback|message|tweet|post|response|answer|question|sentence|description|complaint"
    "|verbatim|content|body|headline|title|abstract|note|remark|utterance|document|article)s?|query"
)
_PLURAL = r"[a-z]+[^su\W]s"
_LABEL = r"(true|gold|predicted)?[ _-]?(labels?|class|target)([ _-]\w+)?|y(_true)?|gold|(ground.)?truth"

_CLASS = rf"{_LABEL}|(.*[ _])?(sentiment|category|topic|polarity|outcome|rating|stars|score|type)"
_COUNT = rf"(.*[ _])?(count|freq(uency)?)|n|{_TEXTS}"
_PERCENT = r".*(p(er|our|or|ro) ?[cz]ent|pct|%).*"


def _matching(pattern: str) -> Callable[[str], bool]:
    """Return a function that tells whether a whole header or cell fits the pattern, in any letter case."""
    compiled = re.compile(pattern)
    return lambda name: bool(compiled.fullmatch(folded(name)))


#: True labels, which are never a key unless the user names them.
names_labels = _matching(_LABEL)
names_classes = _matching(_CLASS)
names_tags = _matching(r"(.*[ _])?(tags?|classes|categories|topics|themes|codes)")
names_keywords = _matching(rf"{_CLASS}|(.*[ _])?((key|seed)? ?words?|terms?|phrases?)")
#: A header of texts, which hardly anybody writes as a whole text.
names_texts = _matching(rf"((customer|user|open|free|full|{_WRITING}) )?(\w+_)?({_WRITING})")
#: What a pivot table, in a few languages, or pandas calls the class of the rows that have none.
names_no_value = _matching(
    r"\((blanks?|empty|null|missing|leer|vide|vuoto|vazio|e[nm] b[lr]anco|leeg|tom|puste|пусто|空白)\)"
    r"|nan|null|<na>|#n/a"
)
names_corrections = _matching(r".*(correct|fix|revis|review|manual|human).*|(my|new|own|final)[ _-].*")
names_notes = _matching(r"notes?|remarks?")
names_a_count = _matching(_COUNT)
names_percent = _matching(_PERCENT)
names_a_share = _matching(rf".*(rate|share|ratio(?!n)|proportion|fraction).*|{_PERCENT}")
names_a_value = _matching(rf"{_COUNT}|(.*[ _])?(share|proportion|fraction|percent(age)?|pct|value)|%")
names_a_measure = _matching(rf"{_COUNT}|{_PERCENT}|share|proportion|fraction|rate|sum|mean|average|avg")
names_a_rating = _matching(r"(.*[ _])?(rating|stars?|score|mean|average|avg)([ _].*)?")
names_times = _matching(r"(.*[ _])?(period|date|day|week|month|quarter|year|season|wave|monat|quartal|jahr)")
names_moments = _matching(r".*(time|date|epoch|created|updated|posted|sent|utc).*|(.*[ _])?(ts|at|ms)")
#: A year, or a quarter, month, week or weekday without its year. No class is called so.
names_a_time = _matching(
    r"[qh][1-4]|(19|20)\d\d|(week|quarter|wave|fy|[kc]?w) ?\d+|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
    r"|(jan|febr?)(uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?|(sept?|nov|dec)(ember)?"
)
names_no_class = _matching(r"(.*[ _])?(year|yr|month|week|id|code|rank)|#|nr\.?|no\.")
names_a_size = _matching(
    rf"n|size|count|sum|all|gesamt|summe|{_TEXTS}|((grand|row|overall|{_PLURAL})[ _])?totals?"
    rf"|(total|n|num|number|no\.?|#)[ _](of[ _])?(\w+[ _])*(n|count|size|total|{_PLURAL})"
    r"|(sample|group|bag|base)[ _]size"
)
#: A size, or just as well a class: 'Wrong size', 'Total loss'.
may_name_a_size = _matching(r"(.*[ _])?totals?([ _].*)?|(n|num|number|no\.|no of|#)[ _].+|.+[ _]size")
names_a_total = _matching(r"(.* )?(sub)?totals?( .*|:)?|all( .*)?|sum|overall|average|mean|gesamt|summe")
