"""The references list every public name, argument, flag and config key."""

import importlib
import inspect
import pkgutil
import re
import runpy
from types import SimpleNamespace

import pytest
import yaml

import llp_lightning
from llp_lightning.training.config.files import flattened
from tests.samples import REPOSITORY

REFERENCE, PYTHON = ((REPOSITORY / "docs" / name).read_text("utf-8") for name in ("reference.md", "python.md"))
GENERATOR = SimpleNamespace(**runpy.run_path(str(REPOSITORY / "docs/python_page.py")))
COMMANDS = dict(
    re.findall(r"^\| `(\w+)[A-Z ]*` \|.*\| (.*(?:--|\*run\*).*) \|$", REFERENCE.split("## Recipes")[0], re.MULTILINE)
)
# Users get these from the package, so their arguments are not public.
MADE_BY_US = {"TextClassifier", "BagBatch", "TextBatch", "Bags", "ProbeRecord", "Matches"}


def quoted(text):
    return re.findall(r"`(.*?)`", text)


def rows(text):
    """Each name in a table's first column, with the cells of its type, default and meaning."""
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\| `.*", text, re.MULTILINE)]
    return {name: cells[1:] for cells in lines if len(cells) == 4 for name in quoted(cells[0])}


def listed_names(module):
    return " ".join(GENERATOR.SECTIONS[module]).split()


def public_callables(module):
    names = listed_names(module)
    names += [f"{name}.{member}" for name in names for member in GENERATOR.MEMBERS.get(name, "").split()]
    things = {name: pkgutil.resolve_name(f"{module}:{name}") for name in names}
    return {name: thing for name, thing in things.items() if callable(thing)}


def test_the_python_reference_is_as_the_docstrings_give_it():
    assert GENERATOR.python_page() == PYTHON, "Run python docs/update_reference.py."


def test_the_python_reference_lists_what_the_modules_declare_public():
    found = [info.name for info in pkgutil.walk_packages(llp_lightning.__path__, "llp_lightning.")]
    modules = [importlib.import_module(name) for name in ("llp_lightning", *found) if "__main__" not in name]
    declared = {module.__name__: sorted(module.__all__) for module in modules if hasattr(module, "__all__")}
    assert declared == {
        module: sorted(name for name in listed_names(module) if "." not in name) for module in GENERATOR.SECTIONS
    }


@pytest.mark.parametrize("module", GENERATOR.SECTIONS)
def test_every_public_callable_documents_its_arguments_and_its_result(module):
    for name, thing in public_callables(module).items():
        assert GENERATOR.parsed(thing, "text"), name
        arguments = [] if name in MADE_BY_US else list(GENERATOR.parameters(thing))
        if inspect.isclass(thing):
            # A class passes its further keywords on to its parent, and only the first fields of a Corpus are public.
            arguments = [argument for argument in arguments if argument != "kwargs"][: 4 if name == "Corpus" else None]
        elif inspect.signature(thing).return_annotation is not None:
            assert GENERATOR.parsed(thing, "returns"), name
        assert list(GENERATOR.documented_arguments(thing)) == arguments, name
        assert {item.name.lstrip("*") for item in GENERATOR.parsed(thing, "parameters")} <= set(arguments), name


@pytest.mark.parametrize("module", GENERATOR.SECTIONS)
def test_every_documented_attribute_exists(module):
    for name, thing in public_callables(module).items():
        for attribute in GENERATOR.parsed(thing, "attributes"):
            source = "".join(map(inspect.getsource, GENERATOR.ancestors(thing)))
            assert re.search(rf"self\.{attribute.name}\b|^    {attribute.name}:", source, re.MULTILINE), name


def test_the_help_describes_an_argument_and_not_the_attribute_of_its_name(lightning):
    # The parser takes the last description of a name, so Attributes must come before Args.
    assert "None takes the data module's" in " ".join(lightning("fit", "--model.help", "LLPModule").out.split())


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
