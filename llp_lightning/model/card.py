"""The model card in a model folder."""

from collections.abc import Mapping
from typing import Any

from llp_lightning.supervision.task import Task


def model_card(description: Mapping[str, Any]) -> str:
    classes, encoder, record = description["classes"], description["encoder"]["name"], description["record"]
    own = description["module"]
    needs = f"\nIt needs the class `{own['class_path']}`, which is not in this folder.\n" if own else ""
    names = ", ".join("`" + " ".join(name.replace("`", "'").split()) + "`" for name in classes)
    summary = "\n".join(f"    {line}" for line in record.get("summary", [])) or "    Nothing was recorded."
    task = Task.read(description.get("task"))
    does = f"It gives a text any of {names}." if task.multi_label else f"It sorts texts into {names}."
    does = f"It rates texts from {task.scale[0]:g} to {task.scale[1]:g}." if task.scale else does
    return f"""---
library_name: llp-lightning
pipeline_tag: text-classification
---

# Text classifier

{does} Its encoder comes from `{encoder}`, whose licence applies to it.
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
of its labels before you rely on them.
"""
