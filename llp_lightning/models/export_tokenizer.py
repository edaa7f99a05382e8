"""A tokenizer that does by itself what we otherwise do around it: strip, spell emoji, prefix, cut and pad."""

import json
from collections.abc import Sequence
from typing import Any

import tokenizers
from tokenizers import normalizers

from llp_lightning._utils.texts import parts_of
from llp_lightning.models.encoders.emoji import spellings
from llp_lightning.models.encoders.graph import PROBES, UntraceableError
from llp_lightning.models.encoders.tokens import Tokenizer

# So large that a pair is cut by the graph alone, each text at its own limit, unless it is longer than any page.
_APART_LIMIT_FACTOR = 16


def standalone_tokenizer(ours: Tokenizer, takes_pairs: bool | None, apart: bool) -> tokenizers.Tokenizer:
    """Build the export's tokenizer, and check that it gives the tokens that ours does.

    With ``apart``, a pair's row holds its two texts as if they were single, with the token types 0 and 1.
    """
    texts: list[Any] = [(text, PROBES[1]) if takes_pairs else text for text in [*PROBES[:4], " The film\n"]]
    expected = [[i for tokens in ours(parts_of(text) if apart else [text]) for i in tokens.ids] for text in texts]
    # The prefix's tokens can be fixed only if they do not merge with a text's first word.
    for fixes_prefix in (True, False):
        built = _build(ours, bool(takes_pairs), apart, fixes_prefix)
        if [encoding.ids for encoding in built.encode_batch(texts)] == expected:
            built.enable_padding()
            return built
    raise UntraceableError(f"its tokenizer cannot hold the prefix {ours.prefix!r}")


def _build(ours: Tokenizer, takes_pairs: bool, apart: bool, fixes_prefix: bool) -> tokenizers.Tokenizer:
    backend = ours.backend
    prefix = ours.prefix.lower() if ours.lower_case else ours.prefix
    fixed = backend.encode(prefix, add_special_tokens=False).ids if fixes_prefix else []
    single = _template(backend.encode("a"), fixed)
    second = [("B" if piece == "A" else piece, 1) for piece, _ in single]
    pair = [*((piece, 0) for piece, _ in single), *second] if apart else _template(backend.encode("a", "b"), fixed)
    special = {piece for piece, _ in single + pair if isinstance(piece, int)}
    rules = json.loads(backend.to_str())
    rules["post_processor"] = {
        "type": "TemplateProcessing",
        "single": _pieces(single),
        "pair": _pieces(pair),
        "special_tokens": {str(n): {"id": str(n), "ids": [n], "tokens": [backend.id_to_token(n)]} for n in special},
    }
    if apart:
        rules["truncation"]["max_length"] *= _APART_LIMIT_FACTOR
    elif takes_pairs:
        rules["truncation"]["max_length"] = ours.max_length
    built = tokenizers.Tokenizer.from_str(json.dumps(rules))
    steps: list[Any] = [normalizers.Strip()]
    steps += [normalizers.Replace(chr(point), words) for point, words in spellings(ours.spelt_emoji).items()]
    if ours.lower_case:
        steps.append(normalizers.Lowercase())
    if prefix and not fixes_prefix:
        steps.append(normalizers.Prepend(prefix))
    built.normalizer = normalizers.Sequence([*steps, *filter(None, [built.normalizer])])
    return built


def _template(sample: tokenizers.Encoding, prefix: Sequence[int]) -> list[tuple[int | str, int]]:
    """List the special tokens' ids, with "A" and "B" for the texts, each with its token type."""
    pieces: list[tuple[int | str, int]] = []
    for token, text, kind in zip(sample.ids, sample.sequence_ids, sample.type_ids, strict=True):
        if text is None:
            pieces.append((token, kind))
        elif ("AB"[text], kind) not in pieces:
            pieces += [*((prefix_id, kind) for prefix_id in prefix if text == 0), ("AB"[text], kind)]
    return pieces


def _pieces(template: Sequence[tuple[int | str, int]]) -> list[dict[str, Any]]:
    return [
        {"Sequence" if isinstance(piece, str) else "SpecialToken": {"id": str(piece), "type_id": kind}}
        for piece, kind in template
    ]
