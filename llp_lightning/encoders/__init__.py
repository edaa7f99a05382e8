"""From texts to vectors."""

from llp_lightning.encoders.embedder import Embedder
from llp_lightning.encoders.encoder import TextEncoder
from llp_lightning.encoders.pooling import Pooling
from llp_lightning.encoders.store import VectorStore
