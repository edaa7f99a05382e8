"""A zero-shot entailment model, which says how surely a statement is true of a text. Its answers are cached."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import WrongModelError, option, require
from llp_lightning._utils.hardware import autocast, best_precision, evaluating
from llp_lightning._utils.messages import progress_bar
from llp_lightning._utils.precisions import EXACT
from llp_lightning.models.encoders.cache import DiskCache, key_of
from llp_lightning.models.encoders.known_models import REVISIONS
from llp_lightning.models.encoders.pretrained import from_folder_or_hub, load_weights, most_tokens

#: A text, and a statement about it.
Question = tuple[str, str]

# DeBERTa works out its positions anew in every call, which costs as much as 100 tokens do.
_QUESTIONS_A_CALL = 24
_MOST_TOKENS = 512


def entailment_log_odds(name: str, questions: Sequence[Question], device: torch.device) -> Floats:
    """Return the log odds that each text entails its statement. The model is loaded only for new questions."""
    cache = DiskCache(f"{_fingerprint(name)}-teacher")
    keys = {question: key_of(question) for question in questions}
    answers = dict(cache.read_numbers(list(keys.values())))
    # In order of length, so that little is padded.
    pending = sorted(
        (question for question, key in keys.items() if key not in answers), key=lambda question: len("".join(question))
    )
    if pending:
        model, tokenizer = from_folder_or_hub(name, "teacher", _load, f"do without one by {option('teacher', 'none')}")
        model.to(device)
        # Within one autocast, the weights are converted once, and not in every call.
        with (
            autocast(device, best_precision(device)),
            progress_bar("Asking the teacher", "questions", total=len(pending)) as bar,
        ):
            for start in range(0, len(pending), _QUESTIONS_A_CALL):
                asked = pending[start : start + _QUESTIONS_A_CALL]
                log_odds = _ask(model, tokenizer, asked)
                found = {keys[question]: value for question, value in zip(asked, log_odds[:, None], strict=True)}
                cache.write([(key, value.tobytes()) for key, value in found.items()])
                answers |= found
                bar.update(len(asked))
    return np.array([answers[keys[question]][0] for question in questions], np.float64)


def _fingerprint(name: str) -> str:
    """Tell one model from another without loading it: on the hub by its name, and in a folder by its files."""
    folder = Path(name).expanduser().resolve()
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    states = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return xxhash.xxh3_128_hexdigest(json.dumps([name, REVISIONS.get(name), states]).encode())


def _load(name: str, common: dict[str, Any]) -> tuple[Any, Any]:
    config = AutoConfig.from_pretrained(name, **common)
    if _entailment_output(config) is None:
        raise WrongModelError(f"{name} has no label for entailment. Give {option('teacher')} a zero-shot NLI model.")
    model = load_weights(AutoModelForSequenceClassification, name, config=config, **common)
    return model, AutoTokenizer.from_pretrained(name, **common)


def _entailment_output(config: Any) -> int | None:
    return next((number for number, label in config.id2label.items() if label.lower().startswith("entail")), None)


def _ask(model: Any, tokenizer: Any, questions: Sequence[Question]) -> np.ndarray:
    limit = min(_MOST_TOKENS, most_tokens(model.base_model, tokenizer))
    inputs = tokenizer(list(questions), padding=True, truncation=True, max_length=limit, return_tensors="pt")
    # The user has no say in a teacher's precision, so where the fastest overflows, the exact one takes over.
    for precision in (best_precision(model.device), EXACT):
        with evaluating(model), autocast(model.device, precision):
            logits = model(**inputs.to(model.device)).logits.float().cpu()
        if logits.isfinite().all():
            break
    require(logits.isfinite().all(), f"The teacher's answers are no numbers. Choose another {option('teacher')}.")
    is_entailment = torch.arange(logits.shape[1]) == _entailment_output(model.config)
    return (logits[:, is_entailment][:, 0] - logits[:, ~is_entailment].logsumexp(1)).numpy()
