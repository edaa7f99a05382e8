"""The summary sheet of a workbook of shares, with charts of Excel's own. The workbook opens at it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from llp_lightning.io.formats.cells import whole
from llp_lightning.io.formats.xlsx_writing import Layout, write_text
from llp_lightning.reporting.shares import findings, panels
from llp_lightning.reporting.shares.table import Estimates, SharesTable

_SUMMARY = "Summary"
# A sentence runs over this many columns, which hold about this many characters a line.
_COLUMNS_OF_TEXT, _CHARACTERS_A_LINE, _POINTS_A_LINE = 9, 135, 15
_TONES = {"good": "#eef8f1", "bad": "#fdf0ef", "": "#fdf7e9"}
_MARKED = {"bold": True, "bg_color": "#fbe9c6"}
# A chart covers this many rows of the sheet.
_ROWS_A_CHART = 19
_MOST_TRENDS = 10_000
_COLOURS = ("#2463a8", "#d9822b", "#23794b", "#b83232", "#7a52a8", "#8a6d3b", "#d063a8", "#586373", "#17a2b8")
_GREY = {"color": "#586373"}
_GRID = {"visible": True, "line": {"color": "#dde2e8"}}


def layout_of(table: SharesTable, warnings: Sequence[str]) -> Layout:
    """Return how to write the table as a workbook."""
    form = table.verdict.wording.number_format
    formats = {name: _signed(form) if name.startswith("change_") else form for name in table.numbers()}
    return Layout("Shares", number_formats=formats, add_sheets=partial(_add_summary, table, warnings))


def _signed(form: str) -> str:
    return f"+{form};-{form};{form}"


def _add_summary(table: SharesTable, warnings: Sequence[str], workbook: Any) -> None:
    sheet = workbook.add_worksheet(_SUMMARY)
    sheet.activate()
    sheet.set_column(0, 0, 24)
    sheet.set_column(1, 2 + max(_COLUMNS_OF_TEXT, len(panels.shown_classes(table))), 13)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    shown, left_out = panels.panels_of(table)
    top = _write_opening(table, warnings, left_out, workbook, sheet)
    for panel in shown:
        _write_panel(table, panel, workbook, sheet, top)
        sheet.insert_chart(top, len(panel.classes) + 3, _chart(table, workbook, panel, top))
        top += max(_ROWS_A_CHART, len(panel.labels) + 3)
    if table.trends and len(table.trends.firsts):
        _write_trends(table, workbook, sheet, top)


def _write_opening(table: SharesTable, warnings: Sequence[str], left_out: str, workbook: Any, sheet: Any) -> int:
    """Write the verdicts, the warnings and the findings. Returns the first row that is free."""
    write_text(sheet, 0, 0, findings.heading(table), workbook.add_format({"bold": True, "font_size": 14}))
    answers = {"these figures": findings.answer_on_figures(table), "the model by itself": table.verdict.answer}
    lines: list[tuple[str, dict[str, Any]]] = []
    for what, answer in answers.items():
        tone = {"bg_color": _TONES[answer.tone]}
        lines += [(f"Can I use {what}? {answer.headline}", tone | {"bold": True}), (answer.reason, tone)]
    lines += [(f"Warning. {line}", {"bg_color": _TONES[""]}) for line in findings.all_warnings(table, warnings)]
    lines += [(findings.audit_advice(table), {}), ("What rose or fell?" if table.period else "", {"bold": True})]
    lines += [(sentence, {}) for sentence in findings.leading_sentences(table)]
    legend = [left_out, "A shaded cell is a marked change or trend." * bool(findings.findings_of(table))]
    legend += ["A grey figure is an estimate that nothing has checked." * bool(table.withheld)]
    lines += [(" ".join(filter(None, legend)), {"font_color": _GREY["color"]})]
    filled = [(line, style) for line, style in lines if line]
    for row, (line, style) in enumerate(filled, 1):
        wrapped = workbook.add_format({"text_wrap": True, "valign": "top", **style})
        # A merged cell does not grow with its text.
        sheet.set_row(row, _POINTS_A_LINE * math.ceil(len(line) / _CHARACTERS_A_LINE) + 3)
        sheet.merge_range(row, 0, row, _COLUMNS_OF_TEXT - 1, "", wrapped)
        write_text(sheet, row, 0, line, wrapped)
    return len(filled) + 2


def _write_header(workbook: Any, sheet: Any, row: int, title: str, names: Sequence[str]) -> None:
    write_text(sheet, row, 0, title, workbook.add_format({"bold": True}))
    for column, name in enumerate(names, 1):
        write_text(sheet, row, column, name, workbook.add_format({"bold": True, "align": "right", "text_wrap": True}))


def _formats(workbook: Any, form: str) -> dict[tuple[bool, bool], Any]:
    """Return a number's format by whether it has a basis, and whether it is marked."""
    styles = {(False, False): {"font_color": "#8a94a3", "italic": True}, (True, False): {}, (True, True): _MARKED}
    return {kind: workbook.add_format({"num_format": form, **style}) for kind, style in styles.items()}


def _write_panel(table: SharesTable, panel: panels.Panel, workbook: Any, sheet: Any, top: int) -> None:
    _write_header(workbook, sheet, top, panel.title, ["texts", *panel.classes.values()])
    formats = _formats(workbook, table.verdict.wording.number_format)
    for point, label in enumerate(panel.labels):
        write_text(sheet, top + 1 + point, 0, label)
        sheet.write_number(top + 1 + point, 1, panel.sizes[point])
        for column, number in enumerate(panel.classes, 2):
            value = round(table.model.task.as_stated(panel.shares.values[point, number]), 3)
            style = formats[panel.have_basis[point], panel.are_marked[point, number]]
            sheet.write_number(top + 1 + point, column, value, style)


def _write_trends(table: SharesTable, workbook: Any, sheet: Any, top: int) -> None:
    wording, task = table.verdict.wording, table.model.task
    _write_header(workbook, sheet, top, "Trends", ["class", "from", "to", "change", "low", "high"])
    formats = _formats(workbook, _signed(wording.number_format))
    right = workbook.add_format({"align": "right"})
    found = [finding for finding in findings.findings_of(table, with_every_trend=True) if finding.is_trend]
    for row, finding in enumerate(found[:_MOST_TRENDS], top + 1):
        write_text(sheet, row, 0, findings.whose(table, finding))
        periods = [panels.period_name(table, end) for end in finding.rows]
        for column, name in enumerate([findings.class_name(table, finding.number), *periods], 1):
            write_text(sheet, row, column, name, right)
        known = [end for end in finding.change if not math.isnan(end)]
        for column, end in enumerate(known, 4):
            value = round(task.as_stated(end) - task.as_stated(0), 3)
            sheet.write_number(row, column, value, formats[len(known) > 1, finding.is_marked])


def _chart(table: SharesTable, workbook: Any, panel: panels.Panel, top: int) -> Any:
    """Chart a panel whose cells start in the row ``top``. Names come from cells, so none can pass for a formula."""
    task, form = table.model.task, table.verdict.wording.number_format
    chart = workbook.add_chart({"type": "line" if table.period else "column"})
    stated = Estimates(*(task.as_stated(shares) for shares in panel.shares))
    first, last = top + 1, top + len(panel.labels)
    for place, (number, name) in enumerate(panel.classes.items()):
        colour = {"color": _COLOURS[place % len(_COLOURS)]}
        series: dict[str, Any] = {
            "name": [_SUMMARY, top, place + 2],
            "categories": [_SUMMARY, first, 0, last, 0],
            "values": [_SUMMARY, first, place + 2, last, place + 2],
            # Copies of the cells, for programs that draw a chart without reading those.
            "name_data": [whole(name)],
            "categories_data": list(map(whole, panel.labels)),
            "values_data": stated.values[:, number].round(3).tolist(),
        }
        marker = {"type": "circle", "size": 5, "fill": colour, "border": colour}
        series |= {"line": colour, "marker": marker} if table.period else {"fill": colour}
        if not np.isnan(stated.low).all():
            reaches = (np.nan_to_num(abs(end - stated.values)) for end in (stated.high, stated.low))
            up, down = (reach[:, number].round(3).tolist() for reach in reaches)
            series["y_error_bars"] = {"type": "custom", "plus_values": up, "minus_values": down, "line": _GREY}
        chart.add_series(series)
    chart.set_title({"name": [_SUMMARY, top, 0], "data": [whole(panel.title)], "name_font": {"size": 12}})
    chart.set_y_axis({"num_format": form, "min": task.as_stated(0), "major_gridlines": _GRID})
    chart.set_legend({"position": "bottom"})
    chart.set_size({"width": 720, "height": 350})
    return chart
