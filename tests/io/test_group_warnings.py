import pytest

from llp_lightning.io.proportions.choosing import read_proportions
from llp_lightning.io.texts import read_texts


def warnings(sizes=(8,) * 12, positives=None, copies=0):
    positives = positives or [1 + group % 3 for group in range(len(sizes))]
    rows = [{"shop": f"s{group}", "text": f"text {group} {n}"} for group, size in enumerate(sizes) for n in range(size)]
    for row in rows[len(rows) - copies :]:
        row["text"] = "Text  0 0"
    table = [
        {"shop": f"s{g}", "good": p, "bad": size - p} for g, (size, p) in enumerate(zip(sizes, positives, strict=True))
    ]
    return read_proportions(table, read_texts(rows)).warnings


def test_a_good_table_gets_none():
    assert warnings() == warnings(copies=1) == []


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"sizes": (8,) * 9}, "9 groups are too few"),
        ({"copies": 12}, "12% of the texts are duplicates of a text in another group"),
        ({"copies": 12}, "See rows 0, 10. Keys: 's0', 's10'."),
        ({"positives": [8] + [2] * 11}, "gives away the labels of 8 texts, in 1 group"),
        ({"sizes": (2,) + (8,) * 11}, "gives away the labels of 2 texts, in 1 group"),
    ],
)
def test_a_bad_table_gets_its_own(case, message):
    (warning,) = warnings(**case)
    assert message in warning
