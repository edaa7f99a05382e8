"""An encoder's own files decide its prompt, pooling and last layers, as they do in sentence-transformers."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from torch.testing import assert_close

import llp_lightning as llp
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.modules import LLPModule
from tests import hub_mock, samples

TEXTS = [row["text"] for row in samples.reviews(films=2)]
QUICK = {"select.strengths": [1], "select.class_names": False}


def saved(encoder, pooling="mean", layers=(), include_prompt=True, name="peer", **options):
    torch.manual_seed(0)
    parts = [modules.Transformer(str(encoder)), modules.Pooling(32, pooling, include_prompt)]
    SentenceTransformer(modules=[*parts, *(make() for make in layers)], **options).save(name, create_model_card=False)
    return name


def theirs(folder):
    return SentenceTransformer(str(folder), device="cpu").encode(TEXTS, convert_to_tensor=True).clone()


PROMPT = {"prompts": {"query": "the plot ", "other": "very "}, "default_prompt_name": "query"}
DENSE = [lambda: modules.Dense(32, 12)]
LAYOUTS = {
    **{mode: {"pooling": mode} for mode in modules.Pooling.POOLING_MODES},
    "joined": {"pooling": ("max", "cls")},
    "prompt": PROMPT,
    "no default prompt": {"prompts": PROMPT["prompts"]},
    "prompt left out": {**PROMPT, "include_prompt": False},
    "dense": {"pooling": "cls", "layers": DENSE},
    "three layers": {"layers": [*DENSE, modules.Normalize, lambda: modules.Dense(12, 6, False, None)]},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_vectors_are_those_of_sentence_transformers_and_a_saved_copy_gives_them_to_both(encoder, layout):
    expected = theirs(saved(encoder, **LAYOUTS[layout]))
    ours = TextEncoder("peer")
    ours.save(Path("copy"))
    for found in (ours(TEXTS), TextEncoder("copy", pack=False)(TEXTS), theirs("copy")):
        assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_the_older_spelling_pickled_layers_and_a_last_normalize(encoder):
    saved(encoder, layers=[*DENSE, modules.Normalize])
    flags = {"word_embedding_dimension": 32, "pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    Path("peer/1_Pooling/config.json").write_text(json.dumps(flags))
    torch.save(modules.Dense(32, 12).state_dict(), "peer/2_Dense/pytorch_model.bin")
    Path("peer/2_Dense/model.safetensors").unlink()
    assert_close(torch.nn.functional.normalize(TextEncoder("peer")(TEXTS)), theirs("peer"), atol=1e-5, rtol=1e-4)


def test_lower_casing_that_the_tokenizer_lacks(encoder):
    tokenizer = Path(saved(encoder), "tokenizer.json")
    tokenizer.write_text(json.dumps(json.loads(tokenizer.read_text()) | {"normalizer": None}))
    assert not torch.equal(TextEncoder("peer")(["GREAT"]), TextEncoder("peer")(["great"]))
    Path("peer/sentence_bert_config.json").write_text('{"do_lower_case": true}')
    assert torch.equal(TextEncoder("peer")(["GREAT"]), TextEncoder("peer")(["great"]))


def test_the_user_overrides_the_files(encoder):
    saved(encoder, "cls", DENSE, **PROMPT)
    assert_close(TextEncoder("peer", "mean", prefix="")(TEXTS), TextEncoder(encoder)(TEXTS))


def test_a_module_that_we_lack_is_refused_with_the_way_round_it(encoder):
    saved(encoder, layers=[lambda: modules.LayerNorm(32)])
    with pytest.raises(llp.InputError, match=r"module LayerNorm.*pooling='mean'"):
        TextEncoder("peer")


@pytest.mark.parametrize("finetune", [False, True])
def test_dense_layers_train_and_travel_with_the_model(reviews, encoder, finetune):
    settings = {"trainer.max_epochs": 2, "model.lr": 5e-3} if finetune else QUICK
    recipe = "single" if finetune else "select"
    peer = saved(encoder, layers=DENSE, **PROMPT)
    model = llp.fit("texts.csv", "shares.csv", encoder=peer, finetune=finetune, recipe=recipe, settings=settings)
    assert (
        torch.equal(model.encoder.layers[0].linear.weight.cpu(), TextEncoder(peer).layers[0].linear.weight) != finetune
    )
    model.save("model")
    shutil.rmtree(peer)
    assert llp.TextClassifier.load("model").predict_proba(TEXTS) == pytest.approx(model.predict_proba(TEXTS), abs=1e-5)
    assert samples.accuracy(model, samples.reviews(seed=1)) > 0.8


def test_a_models_own_encoder_keeps_the_e5_prefix(reviews, encoder):
    model = llp.fit("texts.csv", "shares.csv", encoder=shutil.copytree(encoder, "e5-small-v2"), settings=QUICK)
    model.save("model")
    assert TextEncoder(shutil.copytree("model/encoder", "moved")).prefix == "query: "
    # As format 1 wrote it.
    for name in ("modules.json", "config_sentence_transformers.json"):
        Path("model/encoder", name).unlink()
    assert TextEncoder("model/encoder").fingerprint() == model.encoder.fingerprint()


@pytest.mark.parametrize("is_mirror", [False, True])
def test_on_the_hub_files_decide_e5_keeps_its_prefix_and_a_second_load_asks_nothing(
    encoder, monkeypatch, capsys, is_mirror
):
    folders = {"team/declared": saved(encoder, "cls", DENSE, **PROMPT), "team/e5-small": encoder}
    with hub_mock.serving(monkeypatch, folders, is_mirror) as hub:
        assert_close(TextEncoder("team/declared")(TEXTS), theirs("peer"), atol=1e-5, rtol=1e-4)
        reading = {"max_length": 64, "windows": 128, "spells_emoji": True}
        assert TextEncoder("team/e5-small").settings == {"pooling": "mean", "prefix": "query: ", **reading}
        hub.requests.clear()
        assert [TextEncoder(name).dimension for name in folders] == [12, 32]
        assert hub.requests == []
    assert "Warning" not in capsys.readouterr().err


def test_a_checkpoint_of_format_1_keeps_the_mean_though_its_encoder_declares_more(reviews):
    stored = samples.REPOSITORY / "tests/stored/format1"
    saved(stored / "model/encoder", "cls", [lambda: modules.LayerNorm(32)], name="encoder", **PROMPT)
    expected = json.loads((stored / "expected.json").read_text())["frozen.ckpt"]
    model = LLPModule.load_from_checkpoint(stored / "frozen.ckpt", map_location="cpu").to_classifier()
    model.precision = "32-true"
    assert model.predict_proba(list(expected))[:, 0] == pytest.approx([p for p, _ in expected.values()], abs=1e-4)


def test_a_config_of_release_0_1_keeps_the_mean_too(lightning):
    shutil.copytree(samples.REPOSITORY / "tests/stored/format1", ".", dirs_exist_ok=True)
    saved("model/encoder", "cls", DENSE, name="encoder")
    assert "pooling: mean" in lightning("fit", "--config=model/config.yaml", "--print_config").out


def test_without_the_hub_a_downloaded_encoder_still_loads_with_a_warning(encoder, monkeypatch, capsys):
    with hub_mock.serving(monkeypatch, {"team/declared": saved(encoder, "cls")}):
        TextEncoder("team/declared")
    next(Path("hub").rglob("1_Pooling/config.json")).unlink()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert TextEncoder("team/declared").settings["pooling"] == "mean"
    assert "Cannot ask the hub" in capsys.readouterr().err


def sequence_to_sequence(kind, encoder, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=22, d_model=32, pad_token_id=0, **settings)
    transformers.AutoModel.from_config(config).save_pretrained(kind)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(kind)
    return kind


def test_t5_gives_its_encoder(reviews, encoder):
    t5 = sequence_to_sequence("t5", encoder, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    assert_close(TextEncoder(t5)(TEXTS), theirs(t5), atol=1e-5, rtol=1e-4)
    llp.fit("texts.csv", "shares.csv", encoder=t5, settings=QUICK).save("model")
    assert samples.accuracy(llp.TextClassifier.load("model"), samples.reviews(seed=1)) > 0.8


def test_an_encoder_that_needs_its_decoder_is_refused_as_such(encoder):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    bart = sequence_to_sequence(
        "bart", encoder, **{f"{s}_{k}": v for s in ("encoder", "decoder") for k, v in sizes.items()}
    )
    with pytest.raises(llp.InputError, match=r"^bart is a bart model, whose encoder cannot be loaded without"):
        TextEncoder(bart)
