"""An embedder that runs a traced graph in ONNX Runtime. No torch here."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray
from tqdm.auto import tqdm

from llp_lightning._utils.cores import usable_cores
from llp_lightning._utils.texts import Text
from llp_lightning.models.encoders.embedder import Encoded
from llp_lightning.models.encoders.tokens import Tokenizer, Tokens
from llp_lightning.models.encoders.windows import Windows

#: The key of a graph's metadata: its ``tokenizer``, the ``source`` that it was traced from, and its ``fingerprint``.
METADATA = "llp_lightning"
# Enough rows to pay for reading the weights, and few enough for the activations to stay in a core's cache.
_TOKENS_A_CALL = 256
OPSET = 20
#: The operators that ONNX Runtime adds to the standard.
RUNTIME_DOMAIN = "com.microsoft"
#: Texts to check a graph on. They have no say in its scales.
PROBES = [
    "A great and lovely film, if a long one.",
    "The plot is dull.",
    "Shares fell by 3% on Monday",
    "very funny",
    "Can I change my seat? The cast of the story is flat, and my flight leaves at 6 pm. " * 3,
    "How do I reset the password of my account when the link in the email is awful and has expired?",
]


class UntraceableError(Exception):
    """No graph gives this encoder's vectors. The message says why."""


def probes(pairs: bool | None) -> list[Text]:
    return [(text, PROBES[1]) if pairs else text for text in PROBES]


def open_session(graph: bytes) -> onnxruntime.InferenceSession:
    """Open a graph so that each call runs on one thread.

    Calls side by side share out the work better than the threads of one call do.
    """
    # In case the caller imported it before our package could turn its telemetry off.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    # Its fusion of a sum and a LayerNorm is three times slower than the two apart.
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )


def run_rows(session: onnxruntime.InferenceSession, tokens: Sequence[Tokens], outputs: list[str]) -> list[Any]:
    """Run the graph on texts of one length, and return the named outputs."""
    inputs = {"input_ids": [text.ids for text in tokens], "token_type_ids": [text.types for text in tokens]}
    return session.run(outputs, {port.name: np.array(inputs[port.name], np.int64) for port in session.get_inputs()})


class GraphEmbedder:
    """Encodes texts with a traced graph.

    Only texts of one length share a call, and all scales are fixed. So no text's vector depends on another text.
    """

    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        self._session = open_session(graph)
        self._metadata = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA])
        self.dimension: int = self._metadata["dimension"]
        self.source: str = self._metadata["source"]
        self.mean_from: int | None = self._metadata.get("mean_from")

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return type(self), (self.graph,)

    def __deepcopy__(self, known: Any) -> "GraphEmbedder":
        return self

    @cached_property
    def tokenizer(self) -> Tokenizer:
        settings = self._metadata["tokenizer"]
        tokenizer = Tokenizer(**settings | {"backend": tokenizers.Tokenizer.from_str(settings["backend"])})
        tokenizer.backend.no_padding()
        tokenizer.backend.enable_truncation(tokenizer.most_tokens, direction=self._metadata["truncation_side"])
        return tokenizer

    def fingerprint(self) -> str:
        return self._metadata["fingerprint"]

    def windows_of(self, texts: Sequence[Text]) -> Windows:
        return Windows(self.tokenizer, texts)

    def encode(
        self, texts: Sequence[Text], precision: str = "", bar: tqdm | None = None, windows: Windows | None = None
    ) -> NDArray[np.float32]:
        """Return the texts' vectors. The graph has its precision built in, so that argument is not used."""
        windows = windows or self.windows_of(texts)
        vectors = np.empty((len(windows.tokens), self.dimension), np.float32)
        for places, (found,) in self._run_in_rows(windows.tokens, ["vectors"]):
            vectors[places] = found
            if bar is not None:
                bar.update(windows.texts_begun(places))
        return windows.text_vectors(vectors)

    def encode_tokens(self, texts: Sequence[Text], precision: str = "") -> Iterator[Encoded]:
        windows = self.windows_of(texts)
        encoded: list[Encoded] = []
        for places, (vectors, states) in self._run_in_rows(windows.tokens, ["vectors", "states"]):
            encoded += map(Encoded, places, vectors, np.split(states, len(places)))
        return windows.encoded_texts(encoded)

    def _run_in_rows(self, tokens: Sequence[Tokens], outputs: list[str]) -> Iterator[tuple[list[int], list[Any]]]:
        def call(places: list[int]) -> tuple[list[int], list[Any]]:
            return places, run_rows(self._session, [tokens[place] for place in places], outputs)

        with ThreadPoolExecutor(usable_cores()) as threads:
            yield from threads.map(call, _calls(tokens))


def _calls(tokens: Sequence[Tokens]) -> Iterator[list[int]]:
    """Yield the places of the texts for each call of the graph: texts of one length, the longest first."""
    lengths = [len(text.ids) for text in tokens]
    for length, alike in groupby(sorted(range(len(tokens)), key=lambda p: -lengths[p]), lengths.__getitem__):
        places = list(alike)
        count = min(len(places), -(-len(places) * length // _TOKENS_A_CALL))
        yield from (places[start::count] for start in range(count))
