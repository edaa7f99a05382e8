"""The process in which a grid or a sweep runs its fits."""

import subprocess
import sys

STUDY = """
import sys
import time
from pathlib import Path

from llp_lightning.cli.studies.trials import Trial, run_trials

def fit(flags, folder):
    print("started", file=sys.__stdout__, flush=True)
    time.sleep(20)
    print("finished", file=sys.__stdout__, flush=True)

if __name__ == "__main__":
    run_trials([Trial("a long fit", [], Path("run"))], fit, "val_loss")
"""


def test_a_killed_study_leaves_no_fit_running(tmp_path):
    (tmp_path / "study.py").write_text(STUDY)
    with subprocess.Popen([sys.executable, "study.py"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as study:
        assert study.stdout.readline() == "started\n"
        study.kill()
        # The pipe stays open for as long as the fit's process lives.
        assert study.stdout.read() == ""
