"""Lightning's parser, set up with our classes, and with short messages."""

import difflib
import inspect
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NoReturn

from lightning import Trainer
from lightning.pytorch.cli import LightningArgumentParser

from llp_lightning._utils.class_paths import class_path
from llp_lightning._utils.errors import InputError, mistake_behind, option
from llp_lightning.data.base import BagDataModule
from llp_lightning.data.user import EvidenceDataModule
from llp_lightning.losses.base import BagLoss
from llp_lightning.modules.llp import LLPModule
from llp_lightning.modules.unofficial import UNCHECKED_PARSE
from llp_lightning.supervision.selectors import LOPS, Selector, ShareSelector
from llp_lightning.training.config.files import flattened
from llp_lightning.training.settings import SelectOptions, SelfTrainOptions, Settings

# Lines in which jsonargparse lists every type that a value is not.
_NOISE = re.compile(r"Does not validate against|Subtypes:|Errors:|Given value|Expected a <class 'NoneType'>")
_MOST_LINES = 8
_UNKNOWN_KEY = re.compile(r"not accept|unrecognized arguments")
_SECTIONS = ("select", "self_train")


class ConfigParser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if cause := mistake_behind(ex):
            raise cause from None
        lines = dict.fromkeys(line.strip(" -") for line in message.splitlines())
        kept = [line for line in lines if line and not _NOISE.match(line)][:_MOST_LINES]
        raise InputError("\n".join([*kept, _where_to_look()])) from None


def new_parser(command: str = "fit") -> ConfigParser:
    """Return a parser that checks each setting against the constructor that it is for."""
    parser = ConfigParser(prog=f"lightning {command}", allow_abbrev=False)
    parser.add_argument("-c", "--config", action="config", help="A YAML config.")
    parser.add_class_arguments(Settings, skip=set(_SECTIONS), instantiate=False)
    parser.add_lightning_class_args(Trainer, "trainer")
    parser.add_lightning_class_args(LLPModule, "model", subclass_mode=True)
    parser.add_lightning_class_args(BagDataModule, "data", subclass_mode=True)
    parser.add_class_arguments(SelectOptions, "select", instantiate=False)
    parser.add_class_arguments(SelfTrainOptions, "self_train", skip={"selector"}, instantiate=False)
    parser.add_subclass_arguments(Selector, "self_train.selector", default={"class_path": class_path(LOPS)})
    return parser


@cache
def usual_values() -> dict[str, Any]:
    """Return the defaults of our own classes, by config key."""
    ours = {"model": class_path(LLPModule), "data": class_path(EvidenceDataModule)}
    return flattened(new_parser().parse_object(ours, **UNCHECKED_PARSE).as_dict())


def check_spelling(keys: Iterable[str], message: str) -> None:
    """If the parser's message is about an unknown key among these, name it and the one that was probably meant."""
    known = set(usual_values())
    for section, base in (("model.loss", BagLoss), ("self_train.selector", ShareSelector), ("data", BagDataModule)):
        for kind in base.__subclasses__():
            known |= {f"{section}.{name}" for name in inspect.signature(kind.__init__).parameters}
    for key in keys:
        section, _, name = key.rpartition(".")
        if _UNKNOWN_KEY.search(message) and any(spelt in message for spelt in (f"'{name}'", f"'{key}'", f" --{key}")):
            near = difflib.get_close_matches(key, known - {key}, n=1, cutoff=0.8)
            advice = f"Is it {option(near[0])}?" if near else _where_to_look()
            raise InputError(f"There is no setting {name!r}{section and f' in {section}'}. {advice}") from None


def _where_to_look() -> str:
    return f"The reference and {option('help')} list the settings."
