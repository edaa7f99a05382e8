"""What we know of some encoders that their own files do not say. No torch here."""

import re
from pathlib import Path

DEFAULT_ENCODER = "intfloat/e5-small-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_TEACHER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"

#: The commit on the hub of each model that a default or a message names. A later push there changes nothing here.
REVISIONS = {
    DEFAULT_ENCODER: "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    MULTILINGUAL_ENCODER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    DEFAULT_TEACHER: "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
    "allenai/longformer-base-4096": "301e6a42cb0d9976a6d6a26a079fef81c18aa895",
}

#: It learnt to copy an English model's vectors, which blur the words of other languages. So those are pooled too.
POOLINGS = {MULTILINGUAL_ENCODER: "mean_with_words"}

E5_PREFIX = "query: "
E5_NAME = re.compile(r"(^|[/_-])e5-(small|base|large)(?!-instruct)", re.IGNORECASE)
#: Digests of the word embeddings of e5-small-v2 and e5-base-v2, which tell a copy under any name.
E5_DIGESTS = {"29b1dfbdfb5435fb", "7f2161b10b8d9ca8"}


def undeclared_prefix(name: str, digest: str) -> str:
    """Return the prefix of the e5 family, whose files do not declare it. It is known by its weights or its name."""
    return E5_PREFIX if digest in E5_DIGESTS or E5_NAME.search(_own_name(name)) else ""


def _own_name(name: str) -> str:
    """Return an encoder's name without its owner or the folders above it, however the path to it is spelled."""
    path = Path(name).expanduser()
    if not path.is_dir():
        return path.name
    path = path.resolve()
    # The hub's cache keeps a model in models--OWNER--NAME/snapshots/COMMIT.
    return path.parents[1].name if path.parent.name == "snapshots" else path.name
