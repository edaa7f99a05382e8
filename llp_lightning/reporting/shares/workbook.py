"""The summary sheet of a workbook of shares, with charts of Excel's own."""

from functools import partial
from typing import Any

from llp_lightning.io.formats.cells import whole
from llp_lightning.io.formats.xlsx_writing import Layout, write_text
from llp_lightning.reporting.shares import panels
from llp_lightning.reporting.shares.table import Estimates, SharesTable
from llp_lightning.reporting.wording import wording_of

_SUMMARY = "Summary"
_CHANGES_SHOWN = 5
# A chart covers this many rows of the sheet.
_ROWS_A_CHART = 19
_COLOURS = ("#2463a8", "#d9822b", "#23794b", "#b83232", "#7a52a8", "#8a6d3b", "#d063a8", "#586373", "#17a2b8")
_GREY = {"color": "#586373"}
_GRID = {"visible": True, "line": {"color": "#dde2e8"}}


def layout_of(table: SharesTable) -> Layout:
    """Return how to write the table as a workbook."""
    form = wording_of(table.model.task).number_format
    formats = {name: f"+{form};-{form};{form}" if name.startswith("change_") else form for name in table.numbers()}
    return Layout("Shares", number_formats=formats, add_sheets=partial(_add_summary, table))


def _add_summary(table: SharesTable, workbook: Any) -> None:
    sheet = workbook.add_worksheet(_SUMMARY)
    bold = workbook.add_format({"bold": True, "align": "right", "text_wrap": True})
    form = wording_of(table.model.task).number_format
    plain = workbook.add_format({"num_format": form})
    marked = workbook.add_format({"num_format": form, "bold": True, "bg_color": "#fbe9c6"})
    classes = panels.shown_classes(table)
    shown, left_out = panels.panels_of(table)
    are_real = panels.are_real(table)
    sheet.set_column(0, 0, 24)
    sheet.set_column(1, 1 + len(classes), 13)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)

    write_text(sheet, 0, 0, panels.heading(table), workbook.add_format({"bold": True, "font_size": 14}))
    notes = [panels.how_sure(table), left_out, "A shaded cell has changed beyond chance." * bool(are_real.any())]
    lines = [" ".join(filter(None, notes)), *panels.real_changes(table, _CHANGES_SHOWN)]
    for row, line in enumerate(lines, 1):
        write_text(sheet, row, 0, line)
    top = len(lines) + 2
    task = table.model.task
    for panel in shown:
        write_text(sheet, top, 0, panel.title, workbook.add_format({"bold": True}))
        for column, name in enumerate(["texts", *classes.values()], 1):
            write_text(sheet, top, column, name, bold)
        for place, (row, label) in enumerate(zip(panel.rows, panel.labels, strict=True), top + 1):
            write_text(sheet, place, 0, label)
            sheet.write_number(place, 1, table.sizes[row])
            for column, number in enumerate(classes, 2):
                value = round(task.as_stated(table.shares.values[row, number]), 3)
                sheet.write_number(place, column, value, marked if are_real[row, number] else plain)
        sheet.insert_chart(top, len(classes) + 3, _chart(table, workbook, panel, top))
        top += max(_ROWS_A_CHART, len(panel.rows) + 3)


def _chart(table: SharesTable, workbook: Any, panel: panels.Panel, top: int) -> Any:
    """Chart a panel whose cells start in the row ``top``. Names come from cells, so none can pass for a formula."""
    task = table.model.task
    chart = workbook.add_chart({"type": "line" if table.period else "column"})
    stated = Estimates(*(task.as_stated(shares[panel.rows]) for shares in table.shares))
    first, last = top + 1, top + len(panel.rows)
    for place, (number, name) in enumerate(panels.shown_classes(table).items()):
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
        if table.has_intervals:
            up, down = (abs(end - stated.values)[:, number].round(3).tolist() for end in (stated.high, stated.low))
            series["y_error_bars"] = {"type": "custom", "plus_values": up, "minus_values": down, "line": _GREY}
        chart.add_series(series)
    chart.set_title({"name": [_SUMMARY, top, 0], "data": [whole(panel.title)], "name_font": {"size": 12}})
    chart.set_y_axis({"num_format": wording_of(task).number_format, "min": task.as_stated(0), "major_gridlines": _GRID})
    chart.set_legend({"position": "bottom"})
    chart.set_size({"width": 720, "height": 350})
    return chart
