"""How fast the encoders that the docs name read short texts."""

from functools import partial

from experiments.benchmark.settings import Settings
from experiments.benchmark.timing import DEVICE, VECTOR_PRECISION, seconds, spread
from llp_lightning.common.markdown import markdown_table
from llp_lightning.data import RottenTomatoes
from llp_lightning.encoders.compiling import embedder_for
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.encoders.known_models import DEFAULT_ENCODER

NAMES = (
    DEFAULT_ENCODER,
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)


def run(settings: Settings) -> str:
    texts = RottenTomatoes().corpus.texts[: settings.scaled(800)]
    encoders = [TextEncoder(name).to(DEVICE) for name in ([settings.encoder] if settings.encoder else NAMES)]
    embedders = [embedder_for(encoder, VECTOR_PRECISION) for encoder in encoders]
    rates = [
        [len(texts) / seconds(partial(embedder.encode, texts, precision)) for embedder, precision in embedders]
        for _ in range(settings.repeats)
    ]
    rows = [[encoder.name, spread(each, ".0f")] for encoder, *each in zip(encoders, *rates, strict=True)]
    return markdown_table(["encoder", "texts/s"], rows)
