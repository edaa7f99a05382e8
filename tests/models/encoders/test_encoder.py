import shutil
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

from llp_lightning import InputError
from llp_lightning.losses import CountRanges, PredictedBags, SSCLoss, TVLoss
from llp_lightning.models.encoders import encoder as encoder_module
from llp_lightning.models.encoders import packing
from llp_lightning.models.encoders.encoder import TextEncoder
from tests import samples

TEXTS = [row["text"] for row in samples.reviews(films=32)]
PAIRS = list(zip(TEXTS[:12], TEXTS[12:24], strict=True))


def gradients(encoder, loss):
    encoder.zero_grad()
    loss.backward()
    return {name: parameter.grad.clone() for name, parameter in encoder.named_parameters()}


@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("texts", [TEXTS[:12], PAIRS], ids=["single", "pairs"])
def test_vectors_are_those_of_the_plain_model_on_each_text_alone(encoders, kind, pooling, texts):
    model, tokenizer = AutoModel.from_pretrained(encoders[kind]), AutoTokenizer.from_pretrained(encoders[kind])
    expected = []
    for text in texts:
        inputs = tokenizer([text], return_tensors="pt", return_token_type_ids=kind == "bert")
        if kind == "longformer":
            inputs["global_attention_mask"] = (torch.arange(inputs.input_ids.shape[1]) == 0).long()[None]
        states = model(**inputs).last_hidden_state[0]
        expected.append(states.mean(0) if pooling == "mean" else states[0])
    assert_close(TextEncoder(encoders[kind], pooling)(texts), torch.stack(expected), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert"])
@pytest.mark.parametrize("slack", [0.0, 0.5], ids=["as on a CPU", "as on a GPU"])
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_packing_gives_the_gradients_of_padding(encoders, kind, slack, pooling, monkeypatch):
    chosen = slack
    monkeypatch.setattr(
        encoder_module, "plan_runs", lambda lengths, device, slack: packing.plan_runs(lengths, device, chosen)
    )
    packed, padded = TextEncoder(encoders[kind], pooling), TextEncoder(encoders[kind], pooling, pack=False)
    assert packed.packs and not padded.packs
    texts = [*TEXTS[:20], *PAIRS]
    assert_close(*(gradients(e, e(texts).sin().mean()) for e in (packed, padded)), atol=1e-6, rtol=1e-4)


def bag_loss(vectors):
    counts = torch.tensor([[200.0, 56.0]])
    bags = PredictedBags(vectors[:, :2], torch.zeros(256, dtype=torch.long), CountRanges(counts, counts), vectors)
    return (TVLoss(2)(bags) + 0.1 * SSCLoss()(bags)).sum()


@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
def test_two_passes_give_the_direct_gradient_on_256_texts(encoders, kind):
    direct, chunked = (TextEncoder(encoders[kind], token_budget=most) for most in (10**6, 200))
    assert_close(*(gradients(e, bag_loss(e(TEXTS))) for e in (direct, chunked)), atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("bf16", [False, True])
def test_the_second_pass_repeats_the_dropout_masks_and_the_precision(encoder, checkpointing, bf16):
    model = TextEncoder(encoder, token_budget=200).train()
    if checkpointing:
        own = model.transformer
        getattr(own, "activation_checkpointing_enable", own.gradient_checkpointing_enable)()
    tokens = model.tokenize(TEXTS)

    def directly(texts):
        return torch.cat([model.encode_chunk([tokens[place] for place in chunk]) for chunk in model.chunks(tokens)])

    found = []
    for encode in (directly, model):
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16, enabled=bf16, cache_enabled=False):
            loss = bag_loss(encode(TEXTS))
        found.append((gradients(model, loss), torch.rand(1)))
    assert_close(*found, atol=1e-4 if bf16 else 1e-6, rtol=1e-3)


def test_two_passes_hold_the_activations_of_one_chunk(encoder):
    def held(token_budget):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), lambda _: None):
            TextEncoder(encoder, token_budget=token_budget)(TEXTS)
        return sum(sizes)

    assert held(200) < held(10**6) / 5


@pytest.mark.parametrize("kind", samples.ARCHITECTURES)
def test_a_long_text_is_cut_at_a_length_that_is_asked_for(encoders, kind):
    assert TextEncoder(encoders[kind]).max_length == 64
    encoder = TextEncoder(encoders[kind], max_length=64)
    assert_close(encoder(["great " * 100_000 + "\ud83d"]), encoder(["great " * 62]))
    with pytest.raises(InputError, match="from 8 to 64"):
        TextEncoder(encoders[kind], max_length=65)


def test_e5_gets_its_prefix(encoder):
    assert TextEncoder(shutil.copytree(encoder, "e5-small-v2")).prefix == "query: "
    assert TextEncoder("e5-small-v2", prefix="").prefix == TextEncoder(encoder).prefix == ""


def test_a_folder_without_its_tokenizer_is_refused(encoder):
    shutil.copytree(encoder, "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(InputError, match="tokenizer"):
        TextEncoder("bare")


def test_a_missing_folder_is_refused():
    with pytest.raises(InputError, match="does not exist"):
        TextEncoder(str(Path("nowhere").absolute()))


def test_in_bf16_a_cpu_sees_few_lengths_of_row_and_gives_each_text_its_vector(encoder):
    model, lengths = TextEncoder(encoder), set()
    model.transformer.embeddings.register_forward_hook(lambda *call: lengths.add(call[-1].shape[1]))
    found = [model.encode(TEXTS[:count], "bf16-mixed") for count in range(1, 9)]
    assert lengths <= {32, 64, 96}
    assert_close(found[-1], model.encode(TEXTS[:8], "32-true"), atol=0.03, rtol=0)
