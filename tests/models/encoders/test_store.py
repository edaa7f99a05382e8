import os
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from llp_lightning import InputError
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.store import VectorStore

TEXTS = ["great film", "dull plot", ("great", "film"), "the cast is very flat"]


def filled(encoder, texts=TEXTS, precision="32-true"):
    store = VectorStore(TextEncoder(encoder) if isinstance(encoder, str) else encoder, precision)
    store.add(texts)
    return store


def cache_file():
    (path,) = Path("cache").iterdir()
    return path


def test_nothing_is_encoded_again_after_rows_are_added_or_reordered(encoder):
    first = filled(encoder, TEXTS * 2)
    second = filled(encoder, ["a new one", *reversed(TEXTS)])
    assert (first.encoded, second.encoded) == (4, 1)
    assert torch.equal(first(TEXTS), second(TEXTS))
    assert_close(first(TEXTS), TextEncoder(encoder)(TEXTS))
    assert b"great" not in cache_file().read_bytes()


def test_whatever_changes_the_vectors_misses_the_cache(encoder):
    filled(encoder)
    changed = TextEncoder(encoder)
    next(changed.parameters()).data[5, 5] += 1
    options = [{"pooling": "cls"}, {"max_length": 8}, {"prefix": "the "}]
    for other in (changed, *(TextEncoder(encoder, **option) for option in options)):
        assert filled(other).encoded == 4
    assert filled(encoder, precision="bf16-mixed").encoded == 4


def test_dropout_never_reaches_the_cache(encoder):
    assert_close(filled(TextEncoder(encoder).train())(TEXTS), TextEncoder(encoder)(TEXTS))


@pytest.mark.parametrize("damage", ["a vector", "the header", "the end"])
def test_a_damaged_cache_gives_the_right_vectors(encoder, damage):
    expected = filled(encoder)(TEXTS)
    content = cache_file().read_bytes()
    damaged = {
        "a vector": content.replace(expected[0].numpy().tobytes()[:8], b"\x01" * 8),
        "the header": b"x" * 100 + content[100:],
        "the end": content[:5000],
    }
    cache_file().write_bytes(damaged[damage])
    again = filled(encoder)
    assert again.encoded > 0
    assert_close(again(TEXTS), expected)
    assert filled(encoder).encoded == 0


def test_a_cache_that_cannot_be_written_costs_one_warning(encoder, capsys):
    Path("cache").write_text("a file in the folder's place")
    assert filled(encoder)(TEXTS).shape == (4, 32)
    assert capsys.readouterr().err.count("Going on without the vector cache") == 1


def test_a_full_cache_drops_what_was_used_longest_ago_and_no_file_of_anothers(encoder, monkeypatch, capsys):
    old, used, new = (TextEncoder(encoder, prefix=word) for word in ("the ", "film ", "plot "))
    for age, one in enumerate((used, old)):
        filled(one)
        os.utime(next(Path("cache").glob(f"{one.fingerprint()}*")), (age, age))
    Path("cache/mine.sqlite").write_bytes(b"x" * 100_000)
    size = next(Path("cache").glob("*-32-true.sqlite")).stat().st_size
    monkeypatch.setenv("LLP_LIGHTNING_CACHE_GB", f"{2.5 * size / 1e9:.9f}")
    assert (filled(used).encoded, filled(new).encoded, filled(used).encoded, filled(old).encoded) == (0, 4, 0, 4)
    many = [f"text {number}" for number in range(400)]
    assert filled(used, many)(many).shape == (400, 32)
    assert capsys.readouterr().err.count("cache is full") == 1
    assert sum(path.stat().st_size for path in Path("cache").iterdir()) <= 2.5 * size + 100_000
    assert Path("cache/mine.sqlite").exists()


def test_a_limit_that_is_no_number_is_refused(encoder, monkeypatch):
    monkeypatch.setenv("LLP_LIGHTNING_CACHE_GB", "lots")
    with pytest.raises(InputError, match="LLP_LIGHTNING_CACHE_GB is 'lots'"):
        filled(encoder)
