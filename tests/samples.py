"""Small encoders and made-up reviews, so that tests need no download."""

import csv
import json
import random
from collections import Counter
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

REPOSITORY = Path(__file__).parent.parent
ARCHITECTURES = ("bert", "roberta", "distilbert", "longformer")
WORDS = {
    "fresh": ["great", "lovely", "superb", "moving", "funny"],
    "rotten": ["dull", "awful", "boring", "messy", "flat"],
}
FILLER = ["the", "film", "plot", "cast", "is", "and", "very", "story"]


def save_encoder(kind, folder, dropout=0.1):
    roberta_like = kind in ("roberta", "longformer")
    special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"] if roberta_like else ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]
    vocabulary = {word: n for n, word in enumerate([*special, *WORDS["fresh"], *WORDS["rotten"], *FILLER])}
    backend = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    backend.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [(name, vocabulary[name]) for name in ("[CLS]", "[SEP]")]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]", cls_token="[CLS]", sep_token="[SEP]"
    )
    settings = {"vocab_size": len(vocabulary), "pad_token_id": vocabulary["[PAD]"], "initializer_range": 0.1}
    settings["max_position_embeddings"] = 66 if roberta_like else 64
    if kind == "distilbert":
        settings |= {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64, "dropout": dropout}
        settings |= {"attention_dropout": dropout}
    else:
        settings |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
        settings |= {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
        settings |= {"type_vocab_size": 1 if roberta_like else 2}
    if kind == "longformer":
        settings["attention_window"] = 8
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **settings))
    with torch.no_grad():
        # As in a pretrained model, words of like meaning lie near each other.
        embeddings = model.get_input_embeddings().weight
        for place, words in enumerate(WORDS.values()):
            embeddings[[vocabulary[word] for word in words], place] += 1.0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def teach_class_names(folder):
    """Lets a small encoder read each class's name as that class's first word."""
    tokenizer = Tokenizer.from_file(str(path := Path(folder, "tokenizer.json")))
    names = [normalizers.Replace(name, words[0]) for name, words in WORDS.items()]
    tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *names])
    tokenizer.save(str(path))
    return folder


def entailment(text, statement):
    """The log odds of a statement that has a class's name or one of its words: high if the text has such a word too."""
    meant = [word for name, own in WORDS.items() if any(one in statement for one in [name, *own]) for word in own]
    return 4.0 if set(text.split()) & set(meant) else -4.0


def teacher(texts, classes):
    return [[0.9 if entailment(text, name) > 0 else 0.05 for name in classes] for text in texts]


def review(label, generator):
    words = generator.choices(WORDS[label], k=generator.randint(2, 3))
    words += generator.choices(FILLER, k=generator.randint(2, 5))
    generator.shuffle(words)
    return " ".join(words)


def reviews(films=30, per_film=8, seed=0):
    generator = random.Random(seed)
    rows = []
    for film in range(films):
        fresh = generator.randint(1, per_film - 1)
        labels = generator.sample(["fresh"] * fresh + ["rotten"] * (per_film - fresh), per_film)
        rows += [{"film": f"film {film}", "text": review(label, generator), "label": label} for label in labels]
    return rows


def shares(rows):
    counts = Counter((row["film"], row["label"]) for row in rows)
    sizes = Counter(row["film"] for row in rows)
    return [{"film": film, **{label: counts[film, label] / size for label in WORDS}} for film, size in sizes.items()]


def tagged(films=30, per_film=8, seed=0):
    """Reviews that may have the words of either class, of both, or of none."""
    generator, rows = random.Random(seed), []
    for film in range(films):
        chances = {name: 0.7 * generator.random() for name in WORDS}
        for _ in range(per_film):
            tags = [name for name in WORDS if generator.random() < chances[name]]
            words = [word for name in tags for word in generator.choices(WORDS[name], k=2)]
            text = " ".join(generator.sample(words + generator.choices(FILLER, k=6 - len(words)), 6))
            rows.append({"film": f"film {film}", "text": text, "label": "; ".join(tags)})
    return rows


def totals(rows, **columns):
    """A row a film. Each column sums a function of the label."""
    films = dict.fromkeys(row["film"] for row in rows)
    return [
        {"film": film} | {name: sum(of(r["label"]) for r in rows if r["film"] == film) for name, of in columns.items()}
        for film in films
    ]


def tag_counts(rows):
    return totals(rows, fresh=lambda label: "fresh" in label, rotten=lambda label: "rotten" in label)


def mean_stars(rows):
    """A fresh review has five stars, and a rotten one has one. A film has eight."""
    return totals(rows, stars=lambda label: (5 if label == "fresh" else 1) / 8)


def write_csv(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_reviews():
    rows = reviews()
    write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    write_csv("shares.csv", shares(rows))
    write_csv("labelled.csv", rows)
    return rows


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def record(model_folder):
    return json.loads((Path(model_folder) / "model.json").read_text())["record"]


def details(model_folder):
    return " ".join(record(model_folder)["details"])


def weights(model_folder):
    """Every tensor in a model folder."""
    files = sorted(Path(model_folder).rglob("*.safetensors"))
    assert len(files) == 2
    return {name: value for file in files for name, value in load_file(file).items()}


def same_weights(first, second):
    first, second = weights(first), weights(second)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def accuracy(model, rows):
    predicted = model.predict([row["text"] for row in rows])
    return sum(label == row["label"] for label, row in zip(predicted, rows, strict=True)) / len(rows)


def write_keywords(path="keywords.yaml"):
    """Two of each class's five words, and one that misleads."""
    Path(path).write_text("fresh: [great, lovely]\nrotten: [dull, awful, plot]\n")
    return path
