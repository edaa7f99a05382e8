"""A Hugging Face encoder that takes strings and gives a vector each."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
import torch
import xxhash
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from tqdm.auto import tqdm

from llp_lightning._utils.errors import counted, listed, option, require
from llp_lightning._utils.hardware import at_most_threads, autocast, evaluating, to_device
from llp_lightning._utils.precisions import EXACT
from llp_lightning._utils.texts import Text
from llp_lightning.models.encoders.declared import Declarations, Dense, Layout, declare
from llp_lightning.models.encoders.embedder import Encoded
from llp_lightning.models.encoders.emoji import EMOJI
from llp_lightning.models.encoders.graph import GraphEmbedder
from llp_lightning.models.encoders.packing import PACKABLE, allow_kept_tokens, plan_runs, use_packed_attention
from llp_lightning.models.encoders.pooling import WITH_WORDS, Pooling, pool, with_words
from llp_lightning.models.encoders.pretrained import (
    cut_after,
    embeddings_digest,
    first_position,
    layer_stack,
    load_pretrained,
    most_tokens,
    quiet_transformers,
    without_overflow,
)
from llp_lightning.models.encoders.tokens import Tokenizer, Tokens, chunks_by_length, padded_length
from llp_lightning.models.encoders.two_pass import in_two_passes
from llp_lightning.models.encoders.windows import Windows

# Attention's time grows with the square of a window's length. With 128 windows, a text may have about 50 pages.
_WINDOW_LENGTH = 256
_MOST_WINDOWS = 128
#: How every model read its texts before format 3, whose descriptions do not say so.
OLDER_READING = {"windows": 1, "spells_emoji": False}
_ROW_STEP = 32


class TextEncoder(nn.Module):
    """Maps N texts or pairs to ``[N, dimension]``. Its arguments are those of ``LLPModule``, and these.

    Args:
        pack: Whether to run texts without padding, where the architecture allows it.
        safetensors_only: Whether to refuse weights in a pickle.
        windows: A text is cut at this many times ``max_length``. By default 128, or 1 if ``max_length`` is given.
        spells_emoji: Whether the emoji that the vocabulary lacks are replaced by words. By default they are.
        depth: How many of the first layers are kept. None keeps all.
    """

    #: The last int8 graph that was traced or stored. ``int8_graph`` checks that it is still of these weights.
    graph: GraphEmbedder | None = None
    is_untraceable = False

    def __init__(
        self,
        name: str,
        pooling: Pooling | None = None,
        max_length: int | None = None,
        prefix: str | None = None,
        token_budget: int | None = None,
        pack: bool = True,
        safetensors_only: bool = False,
        windows: int | None = None,
        spells_emoji: bool | None = None,
        depth: int | None = None,
    ) -> None:
        super().__init__()
        modes = get_args(Pooling)
        require(pooling in (None, *modes), f"{option('model.pooling')} is one of {listed(modes)}, not {pooling!r}.")
        require(token_budget is None or token_budget > 0, f"{option('model.token_budget')} must be above 0.")
        self.transformer, self.tokenizer = load_pretrained(name, safetensors_only)
        self.name = name
        self.token_budget = token_budget
        declared = Declarations(name)
        self.prefix = declared.prefix(embeddings_digest(self.transformer)) if prefix is None else prefix
        self.layout = Layout([pooling]) if pooling else declared.layout(safetensors_only)
        self.layers = nn.Sequential(*self.layout.layers)
        limit = most_tokens(self.transformer, self.tokenizer)
        #: The most tokens that the model is given at once.
        self.max_length = min(_WINDOW_LENGTH, limit) if max_length is None else max_length
        self.windows = windows or (_MOST_WINDOWS if max_length is None else 1)
        self.spells_emoji = spells_emoji is not False
        self._spelt_emoji = self._unknown_emoji() if self.spells_emoji else ""
        require(8 <= self.max_length <= limit, f"{name} takes a max_length from 8 to {limit}, not {max_length}.")
        config = self.transformer.config
        #: Whether it was trained to classify, and so to read a pair as one input.
        self.is_cross_encoder = any(name.endswith("ForSequenceClassification") for name in config.architectures or ())
        widths = [layer.linear.out_features for layer in self.layout.layers if isinstance(layer, Dense)]
        self.dimension: int = widths[-1] if widths else config.hidden_size * len(self.layout.modes)
        self.pools_words = self.layout.modes == [WITH_WORDS]
        if self.pools_words:
            self.dimension += self.transformer.get_input_embeddings().embedding_dim
        self.skipped_tokens = 0
        if self.prefix and not self.layout.pools_prefix:
            ids = self.tokenize([""])[0].ids
            self.skipped_tokens = len(ids) - (ids[-1] in self.tokenizer.all_special_ids)
        is_mean = self.layout.modes in (["mean"], [WITH_WORDS]) and not self.layers
        self.mean_from = self.skipped_tokens if is_mean else None
        self.packs = pack and config.model_type in PACKABLE and not getattr(config, "is_decoder", False)
        if self.packs:
            use_packed_attention(self.transformer)
            allow_kept_tokens(self.transformer)
        if depth is not None:
            self.keep_layers(depth)

    @property
    def depth(self) -> int:
        """How many separate layers the transformer has."""
        return len(layer_stack(self.transformer) or ())

    def keep_layers(self, count: int) -> None:
        """Drop all of the transformer's layers but the first."""
        require(
            0 < count <= self.depth,
            f"{self.name} has {counted(self.depth, 'separate layer')}, so {option('model.layers')} cannot be {count}.",
        )
        if count < self.depth:
            cut_after(self.transformer, cast(nn.ModuleList, layer_stack(self.transformer)), count)
            self.graph, self.is_untraceable = None, False
            if self.packs:
                allow_kept_tokens(self.transformer)

    def _unknown_emoji(self) -> str:
        found = self.tokenizer(list(EMOJI), add_special_tokens=False)["input_ids"]
        return "".join(emoji for emoji, ids in zip(EMOJI, found, strict=True) if self.tokenizer.unk_token_id in ids)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A process that unpickles an encoder has not heard of its attention yet.
        if self.packs:
            use_packed_attention(self.transformer)

    @property
    def device(self) -> torch.device:
        return self.transformer.device

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that give these vectors again. Where a pooling's name says too little, the files decide."""
        pooling = None if self.layout.extras else self.layout.modes[0]
        reading = {"windows": self.windows, "spells_emoji": self.spells_emoji}
        return {"pooling": pooling, "max_length": self.max_length, "prefix": self.prefix, **reading}

    @property
    def to_tokens(self) -> Tokenizer:
        lower_case = self.layout.lower_case
        return Tokenizer(self.tokenizer, self.prefix, self.max_length, lower_case, self.windows, self._spelt_emoji)

    def tokenize(self, texts: Sequence[Text]) -> list[Tokens]:
        return self.to_tokens(texts)

    def windows_of(self, texts: Sequence[Text]) -> Windows:
        return Windows(self.to_tokens, texts)

    def forward(self, texts: Sequence[Text]) -> Tensor:
        windows = self.windows_of(texts)
        chunks = list(self.chunks(windows.tokens))
        tokens_by_chunk = [[windows.tokens[place] for place in chunk] for chunk in chunks]
        steps = [partial(self.encode_chunk, tokens) for tokens in tokens_by_chunk]
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        held = len(chunks)
        if torch.is_grad_enabled() and trained:
            costs = torch.tensor(list(map(self._cost, tokens_by_chunk)))
            held = max(1, int((costs.cumsum(0) <= self._budget).sum()))
        parts = [step() for step in steps[:held]]
        if steps[held:]:
            parts.append(in_two_passes(steps[held:], trained))
        order = torch.tensor(list(chain.from_iterable(chunks))).argsort()
        return windows.text_vectors(torch.cat(parts)[self._on_device(order)], torch.stack)

    def _cost(self, chunk: Sequence[Tokens]) -> int:
        """Count the tokens that the model holds for these texts, padding included."""
        lengths = [len(text.ids) for text in chunk]
        return sum(lengths) if self.packs else len(chunk) * padded_length(max(lengths), self._attention_window)

    @property
    def _attention_window(self) -> int:
        """The width of Longformer's widest attention window, to a multiple of which it pads. For others it is 1."""
        return int(np.max(getattr(self.transformer.config, "attention_window", 1)))

    @property
    def _budget(self) -> int:
        return self.token_budget or (4096 if self.device.type == "cpu" else 16_384)

    def chunks(self, tokens: Sequence[Tokens]) -> Iterator[list[int]]:
        """Yield the texts' places, in the groups that :meth:`encode_chunk` runs best."""
        # A CPU is fastest on chunks whose activations stay in its cache.
        fastest = 2048 if self.packs else 1024
        budget = min(self._budget, fastest) if self.device.type == "cpu" else self._budget
        return chunks_by_length(tokens, budget, padded=not self.packs, window=self._attention_window)

    def encode(
        self, texts: Sequence[Text], precision: str, bar: tqdm | None = None, windows: Windows | None = None
    ) -> Tensor:
        """Return the texts' vectors on the CPU, without dropout or gradients. ``bar`` counts the texts."""
        windows = windows or self.windows_of(texts)
        tokens = windows.tokens
        chunks = list(self.chunks(tokens))
        parts = [torch.empty(0, self.dimension, device=self.device)]
        with evaluating(self), autocast(self.device, precision), at_most_threads():
            for chunk in chunks:
                # Nothing is read back yet, so a GPU runs this chunk while the next one is packed.
                parts.append(self.encode_chunk([tokens[place] for place in chunk]))
                if bar is not None:
                    bar.update(windows.texts_begun(chunk))
        vectors = torch.empty(len(tokens), self.dimension)
        vectors[list(chain.from_iterable(chunks))] = torch.cat(parts).cpu()
        self._check_finite(vectors, precision)
        return windows.text_vectors(vectors, torch.stack)

    def encode_tokens(self, texts: Sequence[Text], precision: str) -> Iterator[Encoded]:
        windows = self.windows_of(texts)
        return windows.encoded_texts(self._encode_with_states(windows.tokens, precision))

    def _encode_with_states(self, tokens: Sequence[Tokens], precision: str) -> Iterator[Encoded]:
        for chunk in self.chunks(tokens):
            chunk_tokens = [tokens[place] for place in chunk]
            lengths = torch.tensor([len(text.ids) for text in chunk_tokens])
            with evaluating(self), autocast(self.device, precision):
                states = self._states(chunk_tokens, lengths, None).cpu()
            self._check_finite(states, precision)
            vectors = pool(states, lengths, "mean", self.skipped_tokens).numpy()
            yield from map(Encoded, chunk, vectors, (part.numpy() for part in states.split(lengths.tolist())))

    def _check_finite(self, values: Tensor, precision: str) -> None:
        """Refuse vectors that are no numbers, before they are cached or become blank labels."""
        damage = "Its weights are damaged, or its training has diverged."
        advice = damage if precision == EXACT else f"Pass {option('precision', EXACT)}."
        require(values.isfinite().all(), f"In {precision}, the encoder {self.name} gives NaN or infinity. {advice}")

    def encode_chunk(self, tokens: Sequence[Tokens]) -> Tensor:
        """Call the model once, and return a vector in float32 for each text."""
        if filler := self._filler(tokens):
            return self.encode_chunk([*tokens, filler])[:-1]
        lengths = torch.tensor([len(text.ids) for text in tokens])
        modes = self.layout.modes
        kept = self._on_device(lengths.cumsum(0) - lengths) if modes == ["cls"] and not self.skipped_tokens else None
        states = self._states(tokens, lengths, kept)
        with torch.autocast(self.device.type, enabled=False):
            if kept is None:
                states = torch.cat([pool(states, lengths, mode, self.skipped_tokens) for mode in modes], -1)
            return self.layers(states)

    def _filler(self, tokens: Sequence[Tokens]) -> Tokens | None:
        """Return a made-up text that rounds up the length of a packed row, where that is needed.

        In half precision a CPU keeps kernels for each length of row, and hundreds of lengths fragment its heap.
        """
        missing = -sum(len(text.ids) for text in tokens) % min(_ROW_STEP, self.max_length)
        is_needed = missing and self.packs and self.device.type == "cpu" and torch.is_autocast_enabled("cpu")
        return Tokens(tokens[0].ids[:1] * missing, [0] * missing, False) if is_needed else None

    def _on_device(self, tensor: Tensor) -> Tensor:
        return to_device(tensor, self.device)

    @property
    def has_token_types(self) -> bool:
        return getattr(self.transformer.config, "type_vocab_size", 0) > 1

    def _states(self, tokens: Sequence[Tokens], lengths: Tensor, kept: Tensor | None) -> Tensor:
        states = (self._packed_states if self.packs else self._padded_states)(tokens, lengths, kept).float()
        if not self.pools_words:
            return states
        ids = self._on_device(_in_one_row(text.ids for text in tokens))
        return with_words(states, self.transformer.get_input_embeddings()(ids))

    def _packed_states(self, tokens: Sequence[Tokens], lengths: Tensor, kept: Tensor | None) -> Tensor:
        starts = torch.repeat_interleave(lengths.cumsum(0) - lengths, lengths)
        inputs = {
            "input_ids": _in_one_row(text.ids for text in tokens),
            "position_ids": torch.arange(len(starts)) - starts + first_position(self.transformer),
        }
        if self.has_token_types:
            inputs["token_type_ids"] = _in_one_row(text.types for text in tokens)
        # A GPU would rather pad attention a little than start a kernel for every length.
        runs = plan_runs(lengths.tolist(), self.device, slack=0.0 if self.device.type == "cpu" else 0.5)
        inputs = {name: self._on_device(tensor[None]) for name, tensor in inputs.items()}
        # A mask of four dimensions passes as ready. Building one would be wasted, and make the host wait for a GPU.
        inputs["attention_mask"] = torch.ones(1, 1, 1, 1, dtype=torch.bool, device=self.device)
        return self.transformer(**inputs, runs=runs, kept_tokens=kept).last_hidden_state.squeeze(0)

    def _padded_states(self, tokens: Sequence[Tokens], lengths: Tensor, kept: Tensor | None) -> Tensor:
        padding = self.tokenizer.pad_token_id or 0
        ids = pad_sequence([torch.tensor(text.ids) for text in tokens], batch_first=True, padding_value=padding)
        present = torch.arange(ids.shape[1]) < lengths[:, None]
        inputs = {"input_ids": ids, "attention_mask": present.long()}
        if self.has_token_types:
            inputs["token_type_ids"] = pad_sequence([torch.tensor(text.types) for text in tokens], batch_first=True)
        if self.transformer.config.model_type == "longformer":
            inputs["global_attention_mask"] = (torch.arange(ids.shape[1]) == 0).long().expand_as(ids)
        with quiet_transformers(), without_overflow(self.transformer):
            states = self.transformer(**{name: self._on_device(tensor) for name, tensor in inputs.items()})
        places = self._on_device(present.flatten().nonzero()[:, 0])
        return states.last_hidden_state.flatten(0, 1).index_select(0, places if kept is None else places[kept])

    def identity(self) -> str:
        """Return a digest of the settings, the vocabulary and the weights, the same in every version of a library."""
        weights = (tensor.detach().cpu().contiguous().numpy().reshape(-1) for tensor in self.parameters())
        settings = self.settings | self.layout.extras | {"pooling": "+".join(self.layout.modes)}
        # Stored checkpoints and graphs have the digest from before these settings were there.
        settings = {name: value for name, value in settings.items() if (name, value) not in OLDER_READING.items()}
        parts = [settings, self.tokenizer.get_vocab(), sorted(xxhash.xxh3_128_hexdigest(w.data) for w in weights)]
        return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())

    def fingerprint(self) -> str:
        """Return a digest of :meth:`identity` and the tokenizer's rules. Equal digests give equal vectors."""
        rules = json.loads(self.tokenizer_rules()) if hasattr(self.tokenizer, "backend_tokenizer") else None
        return xxhash.xxh3_128_hexdigest(json.dumps([self.identity(), rules], sort_keys=True).encode())

    def tokenizer_rules(self) -> str:
        """Return what a ``tokenizer.json`` holds, without the two settings that remember the last call."""
        return json.dumps(json.loads(self.tokenizer.backend_tokenizer.to_str()) | {"truncation": None, "padding": None})

    def save(self, folder: Path) -> None:
        # Unless the files name the inputs, transformers 4 gives DistilBERT token types, which it does not take.
        if not self.has_token_types:
            self.tokenizer.model_input_names = ["input_ids", "attention_mask"]
            self.tokenizer.init_kwargs["model_input_names"] = self.tokenizer.model_input_names
        with quiet_transformers():
            self.transformer.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
        declare(folder, self.layout, self.prefix, self.transformer.config.hidden_size, self.max_length)


def _in_one_row(lists: Iterable[list[int]]) -> Tensor:
    # torch reads a long list several times more slowly than NumPy does.
    return torch.from_numpy(np.fromiter(chain.from_iterable(lists), np.int64))
