"""URLs, which are refused wherever a path is meant. Taken for one, ``s3://bucket`` would be a local folder ``s3:``."""

import os
import re

from llp_lightning._utils.errors import InputError

# One letter is a drive on Windows. A Path keeps only one of the two slashes, and fsspec chains schemes by "::".
_URL = re.compile(r"(?i)((?:[a-z][a-z0-9+.-]+::)*[a-z][a-z0-9+.-]+:)[/\\]+(.*)")


def refuse_url(path: object) -> None:
    """Refuse a string or a path that is a URL. Anything else passes."""
    if isinstance(path, str | os.PathLike) and (url := _URL.fullmatch(str(path))):
        raise InputError(
            f"{url[1]}//{url[2]} is a URL, and only files on a disk can be read or written. Name a local path, and "
            "copy the files, or mount the store as a folder."
        )
