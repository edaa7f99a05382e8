"""How many texts each of several fits on the same texts sends through the encoder."""

from unittest.mock import patch

import llp_lightning as llp
from experiments.benchmark.findings import Findings, Table
from experiments.benchmark.made_up import TWO_LAYERS, tables
from experiments.benchmark.settings import Settings
from llp_lightning.models.encoders.store import VectorStore


def run(settings: Settings) -> Findings:
    texts, counts = tables(settings.scaled(4000))
    some_counts = counts[: len(counts) * 9 // 10]
    some = texts[texts["group"].isin(some_counts["group"])]
    fits = {
        "first": (some, some_counts),
        "the same again": (some, some_counts),
        "rows reordered": (some.sample(frac=1, random_state=0), some_counts),
        "rows added": (texts, counts),
    }
    rows = []
    for_real = VectorStore.fetch
    with settings.empty_cache():
        for name, (table, shares) in fits.items():
            with patch.object(VectorStore, "fetch", autospec=True, side_effect=for_real) as spy:
                llp.fit(table, shares, encoder=settings.encoder or TWO_LAYERS)
            rows.append(
                [
                    name,
                    f"{len(table):,}",
                    f"{sum(store.encoded for store in {call.args[0] for call in spy.call_args_list}):,}",
                ]
            )
    return {"cache": Table(["fit", "texts", "encoded, with the class names"], rows)}
