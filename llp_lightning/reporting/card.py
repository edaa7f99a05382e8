"""The model card in a model folder."""

from collections.abc import Mapping
from typing import Any

from llp_lightning.models.description import ModelDescription
from llp_lightning.reporting.wording import wording_of


def model_card(description: ModelDescription, module: Mapping[str, Any] | None, record: Mapping[str, Any]) -> str:
    needs = f"\nIt needs the class `{module['class_path']}`, which is not in this folder.\n" if module else ""
    names = ", ".join("`" + " ".join(name.replace("`", "'").split()) + "`" for name in description.classes)
    lines = [*record.get("summary", []), *record.get("details", [])]
    summary = "\n".join(f"    {line}" for line in lines) or "    Nothing was recorded."
    purpose = wording_of(description.task).purpose(names)
    encoder = description.encoder["name"]
    return f"""---
library_name: llp-lightning
pipeline_tag: text-classification
---

# Text classifier

It {purpose}. Its encoder comes from `{encoder}`, whose licence applies to it.
{needs}
## Use

    lightning label THIS_FOLDER texts.csv --out labelled.csv

```python
import llp_lightning as llp

model = llp.TextClassifier.load("THIS_FOLDER")
model.predict(["A text to label."])
```

## Training

{summary}

## Limits

Its outputs are model-labelled. A model can match groups' shares or keywords for the wrong reason, so check a sample
of its labels before you rely on them. If this folder has a `report.html`, that opens with the verdict on it.
"""
