"""The paper's policies over the wire."""

import json
import subprocess
import sys


def hil(*arguments):
    command = [sys.executable, "-m", "hazardctl", "hil", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def test_the_student_walks_on_features_from_the_perception_process():
    process = hil("--policy", "student", "--terrain", "empty", "--patrol", "4", "--seed", "1000000", "--json")
    result = json.loads(process.stdout)
    assert (result["outcome"], process.returncode) == ("success", 0)
    assert result["distance_m"] > 0.5


def test_the_teacher_is_refused():
    process = hil("--policy", "teacher")
    assert process.returncode == 2 and "true map" in process.stderr
