"""The results page says what the kept results say."""

import json
import re
import shutil
from itertools import product
from pathlib import Path

import pytest

from experiments.benchmark.findings import Table, write_table
from experiments.results_page.__main__ import main
from experiments.results_page.page import PAGE, with_tables
from experiments.results_page.stored import KEPT, Results

PLACES = "<!-- llp_paper -->\n<!-- end -->\n<!-- cells -->\n<!-- end -->\n<!-- lake-curve -->\nold\n<!-- end -->\n"


def test_the_page_is_up_to_date_and_short():
    page = PAGE.read_text()
    assert with_tables(page, Results(KEPT)) == page, "Run python -m experiments.results_page"
    assert len(re.sub(r"(?m)^(\||<!--).*", "", page).split()) <= 1800
    assert {path.stem for path in KEPT.iterdir()} <= set(re.findall(r"<!-- (\S+) -->", page))


def finish(folder, seed, f1, *flags):
    run = {
        "title": f"data=imdb encoder=bert bags=redrawn method=dllp seed={seed}",
        "flags": ["--config=imdb.yaml", f"--seed_everything={seed}", *flags],
        "config": "trainer: {max_epochs: 3}",
        "metrics": {"test_f1": f1},
        "commit": "abc1234",
        "hardware": "a GPU",
    }
    path = Path(folder, f"llp_paper/runs/cell/seed{seed}/{len(flags)}/result.json")
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(run))


def test_new_results_join_the_kept_ones_and_replace_their_own_kind():
    results = Results(Path(shutil.copytree(KEPT, "kept")))
    write_table(Path("kept/lake-curve.json"), Table(["a", "b"], [["c", "0"]]), {})
    finish("first", 0, 0.1)
    finish("first", 1, 0.84)
    finish("second", 0, 0.80)
    finish("second", 0, 0.7, "--model.max_length=64", "--precision=32-true")
    for name in ("lake-curve", "not-on-the-page"):
        write_table(Path(f"second/benchmark/tables/{name}.json"), Table(["a", "b"], [["c", "1"]]), {})
    for folder in ("first", "second"):
        list(results.take_in(Path(folder), PLACES, Path()))
    lines = with_tables(PLACES, results).splitlines()
    assert "| IMDB | BERT | DLLP | 3 | | 82.0 ± 2.8 | 84.33 |" in lines
    assert "| IMDB | BERT | DLLP | 3 | `--model.max_length=64` | 70.0 | 84.33 |" in lines
    assert any(re.match(r"\| LLP \| IMDB \|[^|]*\|[^|]*\| DLLP", line) for line in lines)
    assert "| c | 1 |" in lines and "old" not in lines
    assert len(results.runs("llp_paper")) == len(Results(KEPT).runs("llp_paper")) + 3
    assert not Path("kept/not-on-the-page.json").exists()


@pytest.mark.parametrize(
    ("table", "lost"),
    [(Table(["data"], [["a"], ["b"]]), "the column 'peer'"), (Table(["data", "peer"], [["a", "1"]]), "1 row")],
)
def test_a_part_of_a_table_replaces_nothing(table, lost, monkeypatch, capsys):
    whole = Table(["data", "peer"], [["a", "1"], ["b", "2"]])
    for name, new in {"accuracy": whole, "lake-curve": table}.items():
        write_table(Path(f"kept/{name}.json"), whole, {"commit": "old"})
        write_table(Path(f"new/benchmark/tables/{name}.json"), new, {"commit": "new"})
    monkeypatch.setattr("experiments.results_page.__main__.KEPT", Path("kept"))
    with pytest.raises(SystemExit):
        main(["new"])
    assert f"lake-curve.json lacks {lost} of" in capsys.readouterr().err
    for name in ("accuracy", "lake-curve"):
        assert Results(Path("kept")).table(name) == (whole, {"commit": "old"})


def test_a_sweep_becomes_a_table_and_a_figure():
    folder = Path("new/alpha_lambda")
    alphas, lambdas = (0.5, 1, 2, 3, 4), (0, 0.01, 0.1, 1)
    for number, (alpha, lambda_) in enumerate(product(alphas, lambdas)):
        metrics = {"test_f1": alpha / 10, "val_bag_brier": lambda_}
        run = {"title": f"model.loss.alpha={alpha} model.lambda_={lambda_}", "metrics": metrics}
        path = folder / f"runs/{number}/digest/result.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(run | {"commit": "abc1234", "hardware": "a GPU"}))
    (folder / "sweep.png").write_bytes(b"picture")
    page, results = "<!-- alpha_lambda -->\n<!-- end -->\n<!-- origins -->\n<!-- end -->\n", Results(Path("kept"))
    list(results.take_in(Path("new"), page, Path()))
    written = with_tables(page, results)
    assert "| 2 | 20.0 (0.000) | 20.0 (0.010) | 20.0 (0.100) | 20.0 (1.000) |" in written
    assert "`lightning sweep experiments/sweeps/alpha_lambda.yaml` | abc1234 | a GPU |" in written
    assert Path("alpha_lambda.png").read_bytes() == b"picture"


@pytest.mark.parametrize("folder", ["missing", "new"])
def test_a_folder_without_results_is_refused(folder, capsys):
    Path("new/tables").mkdir(parents=True)
    with pytest.raises(SystemExit):
        main([folder])
    assert f"{folder} has no result that the page shows" in capsys.readouterr().err
