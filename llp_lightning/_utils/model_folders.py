"""How to tell a model folder from any other. Encoders need that too, as one lies in each such folder."""

import json
from pathlib import Path

FORMAT = "llp-lightning model"
DESCRIPTION = "model.json"
ENCODER = "encoder"


def is_model_folder(path: Path) -> bool:
    try:
        return json.loads((path / DESCRIPTION).read_bytes())["format"] == FORMAT
    except (OSError, ValueError, KeyError, TypeError):
        return False
