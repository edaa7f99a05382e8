"""``lightning distil``: a small model from a trained one, or a static encoder from any other."""

import argparse
from pathlib import Path

from llp_lightning._utils.errors import option, require
from llp_lightning._utils.model_folders import is_model_folder
from llp_lightning._utils.staging import check_inputs_stay, check_writable, staged
from llp_lightning.cli.options import Parser, add_options, command_line, tables_named
from llp_lightning.evidence.kinds import TEXT_OPTIONS
from llp_lightning.inference.columns import TextColumns
from llp_lightning.models import folder
from llp_lightning.models.folder import ModelFolder

_DESCRIPTION = """With a model and texts, write a small model that gives its answers on texts like those.
With an encoder alone, write a static encoder, which is far faster than its source and less accurate."""
_EPILOG = """example:
  lightning distil model reviews.csv --out fast_model
  lightning distil intfloat/e5-small-v2 --out static_e5"""
_FOR_A_STUDENT = ("layers", "overwrite", *TextColumns._fields)


def run(command: str, arguments: list[str]) -> None:
    parser = Parser(command, _DESCRIPTION, _EPILOG)
    parser.add_argument("source", help="a model's folder or its name on the hub; or else a Hugging Face encoder")
    parser.add_argument("texts", nargs="?", help="a table of texts for the small model to learn from, without labels")
    parser.add_argument("--out", type=Path, metavar="FOLDER", required=True, help="the folder to write")
    parser.add_argument("--layers", type=int, metavar="N", help="how many layers the small model has; 3 by default")
    parser.add_argument("--overwrite", action="store_true", help="replace the model in FOLDER")
    add_options(parser, TEXT_OPTIONS)
    flags = parser.parse_args(arguments)
    (_static_encoder if flags.texts is None else _student)(flags, flags.out.expanduser())


def _student(flags: argparse.Namespace, out: Path) -> None:
    source = (
        Path(flags.source).expanduser() if folder.is_checkpoint(flags.source) else ModelFolder.open(flags.source).path
    )
    check_inputs_stay([out], [source, *tables_named([flags.texts])])
    folder.check_model_path(out, flags.overwrite)

    from llp_lightning.inference.classifier import TextClassifier

    asked = {name: getattr(flags, name) for name in ("layers", *TextColumns._fields)}
    student = TextClassifier.load(source).distil(flags.texts, **{n: v for n, v in asked.items() if v is not None})
    student.save(out, flags.overwrite)
    print(f"Saved the small model in {out}.", *student.record["summary"], sep="\n")
    print("Nothing has checked its own answers yet. To measure both models, fill in the sheet of:")
    print(f"  {command_line('lightning', 'audit', str(out), flags.texts, '--out', 'audit.xlsx')}")


def _static_encoder(flags: argparse.Namespace, out: Path) -> None:
    require(
        not is_model_folder(Path(flags.source).expanduser()),
        f"{flags.source} is a whole model. Name a table of texts after it, for a small model to learn from.",
    )
    for name in _FOR_A_STUDENT:
        require(getattr(flags, name) in (None, False), f"{option(name)} is for a model and texts. Remove it.")
    require(not out.exists(), f"{out} exists. Choose another --out.")
    check_writable(out)

    from llp_lightning.models.encoders.distilling import distil

    with staged(out, may_replace=lambda found: False) as draft:
        distil(flags.source, draft)
    print(f"Wrote {out}. To learn with it, add this to `lightning fit`:\n  {command_line('--encoder', str(out))}")
