"""The references list every public name, argument, flag and config key."""

import importlib
import inspect
import pkgutil
import re
import runpy

import pytest
import yaml

import llp_lightning
from llp_lightning.evidence.kinds import INPUTS
from llp_lightning.training.config.files import flattened
from tests.samples import REPOSITORY

REFERENCE, PYTHON = ((REPOSITORY / "docs" / name).read_text() for name in ("reference.md", "python.md"))
MODULES = dict(re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", PYTHON, re.MULTILINE | re.DOTALL))
COMMANDS = dict(
    re.findall(r"^\| `(\w+)[A-Z ]*` \|.*\| (.*(?:--|\*run\*).*) \|$", REFERENCE.split("## Recipes")[0], re.MULTILINE)
)
TAKE_INPUTS = {"fit", "check", "TextsDataModule", "EvidenceDataModule", "KeywordsDataModule", "ProportionsDataModule"}
# Users get these from the package, or fill in only the first fields.
MADE_BY_US = {"TextClassifier", "Corpus", "BagBatch", "TextBatch", "Bags", "ProbeRecord", "Matches"}


def quoted(text):
    return re.findall(r"`(.*?)`", text)


def rows(text):
    """Each name in a table's first column, with the cells of its type, default and meaning."""
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\| `.*", text, re.MULTILINE)]
    return {name: cells[1:] for cells in lines if len(cells) == 4 for name in quoted(cells[0])}


def sections(module):
    """The things under each heading, with their arguments and their members."""
    for section in MODULES[module].split("\n### ")[1:]:
        heading, members = section.partition("\n")[0], re.findall(r"Members: (.*?`)\.", section)
        yield (
            {n: pkgutil.resolve_name(f"{module}:{n}") for n in quoted(heading)},
            rows(section),
            quoted("".join(members)),
        )


def arguments_of(thing):
    """With those that a class passes on to its parents."""
    functions = (
        [vars(c)["__init__"] for c in family(thing) if "__init__" in vars(c)] if inspect.isclass(thing) else [thing]
    )
    found = {}
    for function in functions:
        found |= {name: one for name, one in inspect.signature(function).parameters.items() if name not in found}
    return {name: parameter for name, parameter in found.items() if name not in ("self", "kwargs")}


def family(thing):
    return [kin for kin in getattr(thing, "__mro__", [thing]) if kin.__module__.startswith("llp_lightning")]


def has_member(thing, member):
    source = "".join(map(inspect.getsource, family(thing)))
    return hasattr(thing, member) or re.search(rf"self\.{member}\b|^    {member}:", source, re.MULTILINE)


def test_only_listed_modules_declare_public_names():
    found = [info.name for info in pkgutil.walk_packages(llp_lightning.__path__, "llp_lightning.")]
    modules = [importlib.import_module(name) for name in ("llp_lightning", *found) if "__main__" not in name]
    assert {module.__name__ for module in modules if hasattr(module, "__all__")} == set(MODULES)


@pytest.mark.parametrize("module", MODULES)
def test_names_arguments_defaults_and_members(module):
    listed = {thing: arguments for things, arguments, _ in sections(module) for thing in things.values()}
    names = [name for things, *_ in sections(module) for name in things if "." not in name]
    assert sorted(names) == sorted(importlib.import_module(module).__all__)
    for things, arguments, members in sections(module):
        assert set(arguments) <= {name for thing in things.values() for name in arguments_of(thing)}
        assert all(kind and meaning for kind, _, meaning in arguments.values())
        assert all(any(has_member(thing, member) for thing in things.values()) for member in members)
        for name, thing in things.items():
            known = {key: row for kin in reversed(family(thing)) for key, row in listed.get(kin, {}).items()}
            for key, parameter in arguments_of(thing).items():
                assert key in known or name in MADE_BY_US or (key in INPUTS and name in TAKE_INPUTS), (name, key)
                if key in known and parameter.default is not parameter.empty:
                    assert repr(parameter.default) in quoted(known[key][1]), (name, key)


def test_the_table_of_inputs_is_as_they_are_declared():
    script = runpy.run_path(str(REPOSITORY / "docs/update_reference.py"))
    assert script["with_inputs"](REFERENCE) == REFERENCE, "Run python docs/update_reference.py."
    assert "| `--multi-label` | `multi_label` | switch |" in REFERENCE


def test_commands_and_flags(lightning):
    assert set(COMMANDS) == set(re.findall(r"^  (\w+)  ", lightning("--help").out, re.MULTILINE))
    groups = dict(re.findall(r"^- (\*\w+\*): (.*)", REFERENCE, re.MULTILINE))
    groups["*inputs*"] = " ".join(rows(REFERENCE.partition("<!-- inputs -->")[2].partition("<!--")[0]))
    for command, flags in COMMANDS.items():
        usage = lightning(command, "--help").out.split("\n\n")[0]
        listed = re.sub(r"\*\w+\*", lambda group: groups[group[0]], flags)
        assert set(re.findall(r"--[\w-]+", usage)) == set(re.findall(r"--[\w-]+", listed)), command
        assert set(re.findall(r"--[\w-]+", usage)) <= set(rows(REFERENCE))


@pytest.mark.real_defaults
def test_config_keys_and_their_defaults(lightning):
    config, listed = flattened(yaml.safe_load(lightning("fit", "--print_config").out)), rows(REFERENCE)
    for key, value in config.items():
        if not key.startswith(("trainer.", "model.", "data.", "self_train.selector.")):
            assert key in listed
            if isinstance(value, int | float | list):
                assert yaml.safe_load(quoted(listed[key][1])[0]) == value, key


@pytest.mark.parametrize("flag", ["--recipe=select", "--select.folds=5", "--save_model=false"])
def test_a_flag_of_fit_is_refused_by_the_other_commands(lightning, flag):
    assert "is for `fit`, not `test`" in lightning("test", "--texts=t.csv", flag, code=2).err
