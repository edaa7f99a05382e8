"""Excel's binary workbooks, each with one sheet that hides a column and a row. Both are counted from 0."""

import struct
import zipfile

import xlwt


def write_xls(path, rows, hidden_column, hidden_row):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Texts")
    for number, row in enumerate(rows):
        for place, cell in enumerate(row):
            sheet.write(number, place, cell)
    sheet.col(hidden_column).hidden = sheet.row(hidden_row).hidden = True
    book.save(path)


def record(kind, content=b""):
    def seven_bits_a_byte(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128, number >> 7])

    return seven_bits_a_byte(kind) + seven_bits_a_byte(len(content)) + content


def string(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def write_xlsb(path, rows, hidden_column, hidden_row):
    """No library writes these, so this follows Microsoft's [MS-XLSB]."""
    sheet = [record(129), record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1)), record(390)]
    sheet += [record(60, struct.pack("<IIIIH", hidden_column, hidden_column, 2560, 0, 1)), record(391), record(145)]
    for number, row in enumerate(rows):
        sheet.append(record(0, struct.pack("<IIHBBBI", number, 0, 300, 0, 16 * (number == hidden_row), 0, 0)))
        for place, cell in enumerate(row):
            kind, value = (6, string(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            sheet.append(record(kind, struct.pack("<II", place, 0) + value))
    entry = record(156, struct.pack("<II", 0, 1) + string("rId1") + string("Texts"))
    book = [record(131), record(143), entry, record(144), record(157, bytes(26)), record(132)]
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def link(kind, target):
        opening = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        return f'{opening}<Relationship Id="rId1" Type="{kinds}/{kind}" Target="{target}"/></Relationships>'

    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", link("officeDocument", "xl/workbook.bin"))
        archive.writestr("xl/_rels/workbook.bin.rels", link("worksheet", "worksheets/sheet1.bin"))
        archive.writestr("xl/workbook.bin", b"".join(book))
        archive.writestr("xl/worksheets/sheet1.bin", b"".join([*sheet, record(146), record(130)]))
