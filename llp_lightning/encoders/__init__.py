"""From texts to vectors, and from vectors to logits."""

from llp_lightning.encoders.encoder import Pooling, TextEncoder
from llp_lightning.encoders.head import Head
from llp_lightning.encoders.store import VectorStore
