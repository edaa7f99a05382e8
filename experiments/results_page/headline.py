"""The page's first table, whose figures are picked from the others."""

from experiments.benchmark.findings import Table
from experiments.results_page.grid_tables import mean_and_deviation
from experiments.results_page.stored import Results


def headline(results: Results) -> Table:
    def cell(name: str, column: str, *row: str) -> str:
        return results.table(name)[0].cell(column, *row)

    def beside(name: str, row: tuple[str, ...], ours: str, *peers: str) -> tuple[str, str]:
        return cell(name, ours, *row), "; ".join(f"{peer}: {cell(name, peer, *row)}" for peer in peers)

    def of_grid(name: str, query: str) -> tuple[str, str]:
        runs = results.runs(name).query(query)
        return mean_and_deviation(runs["score"]), f"the paper: {runs['published'].iloc[0]}"

    def speed(row: str) -> str:
        return cell("labelling", "short texts/s", row)

    peer = "sentence-transformers"
    paper_cell = "data == 'financial_phrasebank' and method == 'tv_ssc' and epochs == '10' and encoder == 'roberta'"
    rows = [
        [
            "shares of real groups, on five data sets",
            "F1",
            *beside("accuracy-gaps", ("real",), "ours", "DLLP", "true labels"),
        ],
        [
            "shares of random groups of 128, on four",
            "F1",
            *beside("accuracy-gaps", ("128",), "ours", "DLLP", "true labels"),
        ],
        ["the LLP paper's method, with RoBERTa on PhraseBank", "F1", *of_grid("llp_paper", paper_cell)],
        ["keywords, on AG News", "F1", *of_grid("lops_frozen", "data == 'ag_news' and selector == 'LOPS'")],
        ["68 rules, on TREC", "accuracy", *beside("evidence-votes", ("TREC",), "fit", "majority vote", "Snorkel")],
        ["class names alone, on seven data sets", "F1", *beside("evidence-names", ("mean",), "names", "cosine")],
        [
            "labelling short texts",
            "texts/s",
            speed("ours"),
            f"{peer}: {speed(peer)}; its OpenVINO in int8: {speed(f'{peer}, OpenVINO int8')}",
        ],
        ["labelling them with a student", "texts/s", speed("its student"), ""],
        [
            "fine-tuning DistilBERT on short texts",
            "texts/s",
            cell("finetuning", "our texts/s", "Rotten Tomatoes"),
            "transformers' Trainer: " + cell("finetuning", "Trainer's texts/s", "Rotten Tomatoes"),
        ],
    ]
    return Table(["task", "score", "ours", "beside"], rows)
