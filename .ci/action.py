"""action.py FOLDER: puts action.yml's steps into a workflow there, and the script of its gate beside it.

actionlint reads an action's inputs but not its steps, so they are given to it as a job.
"""

import sys
from pathlib import Path

from ruamel.yaml import YAML

yaml = YAML()
folder = Path(sys.argv[1])
action = yaml.load(Path("action.yml"))
steps = action["runs"]["steps"]
workflow = {
    "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}},
    "jobs": {"action": {"runs-on": "ubuntu-latest", "steps": steps}},
}
yaml.dump(workflow, folder / ".github/workflows/action.yml")
(folder / "gate.sh").write_text(next(step["run"] for step in steps if step.get("id") == "gate"))
