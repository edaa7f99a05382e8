"""Users' files in, checked records out; tables out. Nothing here imports torch."""

from llp_lightning.tables.formats.reading import read_table
from llp_lightning.tables.groups import Groups
from llp_lightning.tables.keywords import Keywords, read_keywords
from llp_lightning.tables.proportions import read_proportions
from llp_lightning.tables.table import Table, TableSource
from llp_lightning.tables.texts import TextTable, read_texts
