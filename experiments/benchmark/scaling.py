"""Time and peak memory of whole commands, from empty caches, as the texts grow tenfold."""

from experiments.benchmark.findings import Findings, Table
from experiments.benchmark.made_up import TWO_LAYERS, tables
from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import Finished, command
from llp_lightning.models.encoders.encoder import TextEncoder

COUNTS = (10_000, 100_000, 1_000_000)
_ALL = f"--max-texts={max(COUNTS)}"


def run(settings: Settings) -> Findings:
    encoder, folder = TextEncoder(settings.encoder or TWO_LAYERS), settings.scratch
    commands = [
        ("fit", "--texts=texts.csv", "--proportions=counts.csv", f"--encoder={encoder.name}", "--out=model", _ALL),
        ("label", "model", "texts.csv", "--out=labelled.csv"),
    ]
    rows = []
    before: list[Finished | None] = [None, None]
    for count in map(settings.scaled, COUNTS):
        for name, table in zip(("texts.csv", "counts.csv"), tables(count), strict=True):
            table.to_csv(folder / name, index=False)
        row = [f"{count:,}", f"{4 * count * encoder.dimension / 1e6:,.0f}"]
        for place, arguments in enumerate(commands):
            with settings.empty_cache():
                done = command(folder, *arguments, "--overwrite")
            row += [_time(done, before[place]), f"{done.megabytes:,.0f}"]
            before[place] = done
        rows.append(row)
    return {"scaling": Table(["texts", "vectors, MB", "fit, s", "fit, MB", "label, s", "label, MB"], rows)}


def _time(done: Finished, before: Finished | None) -> str:
    return f"{done.seconds:.0f}" + (f" (×{done.seconds / before.seconds:.1f})" if before else "")
