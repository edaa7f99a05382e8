"""The reference lists every public name, argument, flag and config key, and nothing that is gone."""

import importlib
import inspect
import pkgutil
import re

import pytest
import yaml

import llp_lightning
from tests.samples import REPOSITORY

REFERENCE = (REPOSITORY / "docs/reference.md").read_text()
MODULES = dict(re.findall(r"^### `([\w.]+)`\n(.*?)(?=^#)", REFERENCE, re.MULTILINE | re.DOTALL))
COMMANDS = dict(
    re.findall(r"^\| `(\w+)[A-Z ]*` \|.*\| (.*(?:--|\*run\*).*) \|$", REFERENCE.split("## Recipes")[0], re.MULTILINE)
)
# Users get these from the package, or fill in only the first fields.
MADE_BY_US = {"TextClassifier", "Corpus", "BagBatch", "TextBatch", "Bags", "ProbeRecord", "Matches"}


def entries(module):
    """Each listed name, with its arguments and its members."""
    for line in re.findall(r"^- (.*)", MODULES[module], re.MULTILINE):
        names, _, members = line.partition(": ")
        for name, arguments in re.findall(r"`(\w+)(?:\((.*?)\))?`", names):
            yield name, set(re.findall(r"\w+", arguments)), re.findall(r"`(\w+)`", members)


def own_arguments(thing):
    functions = (
        [vars(c)["__init__"] for c in thing.__mro__ if is_ours(c) and "__init__" in vars(c)]
        if inspect.isclass(thing)
        else [thing]
    )
    return {name for function in functions for name in inspect.signature(function).parameters} - {"self", "kwargs"}


def is_ours(thing):
    return thing.__module__.startswith("llp_lightning")


def test_only_listed_modules_declare_public_names():
    found = [info.name for info in pkgutil.walk_packages(llp_lightning.__path__, "llp_lightning.")]
    modules = [importlib.import_module(name) for name in ("llp_lightning", *found) if "__main__" not in name]
    assert {module.__name__ for module in modules if hasattr(module, "__all__")} == set(MODULES)


@pytest.mark.parametrize("module", MODULES)
def test_names_arguments_and_members(module):
    real = importlib.import_module(module)
    listed = {getattr(real, name): (arguments, members) for name, arguments, members in entries(module)}
    assert sorted(thing.__name__ for thing in listed) == sorted(real.__all__)
    for thing, (arguments, members) in listed.items():
        family = getattr(thing, "__mro__", [thing])
        assert arguments <= own_arguments(thing)
        if thing.__name__ not in MADE_BY_US:
            assert own_arguments(thing) == {name for kin in family if kin in listed for name in listed[kin][0]}
        source = "".join(inspect.getsource(kin) for kin in family if is_ours(kin))
        for member in members:
            assert hasattr(thing, member) or re.search(rf"self\.{member}\b|^    {member}:", source, re.MULTILINE)


def test_commands_and_flags(lightning):
    assert set(COMMANDS) == set(re.findall(r"^  (\w+)  ", lightning("--help").out, re.MULTILINE))
    groups = dict(re.findall(r"^- (\*\w+\*): (.*)", REFERENCE, re.MULTILINE))
    for command, flags in COMMANDS.items():
        usage = lightning(command, "--help").out.split("\n\n")[0]
        listed = re.sub(r"\*\w+\*", lambda group: groups[group[0]], flags)
        assert set(re.findall(r"--[\w-]+", usage)) == set(re.findall(r"--[\w-]+", listed)), command


def test_config_keys(lightning):
    config = yaml.safe_load(lightning("fit", "--print_config").out)
    table = REFERENCE.split("## Config keys")[1].split("\n## ")[0]
    assert {*config, *config["select"], *config["self_train"]} <= set(re.findall(r"`(\w+)`", table))


@pytest.mark.parametrize("flag", ["--recipe=select", "--select.folds=5", "--save_model=false"])
def test_a_flag_of_fit_is_refused_by_the_other_commands(lightning, flag):
    assert "is for `fit`, not `test`" in lightning("test", "--texts=t.csv", flag, code=2).err
