import json

import pytest

from loupe_core import sdk


class Recording:
    def __init__(self, path):
        self.path = path

    def run(self, **options):
        return sdk.run("agent", out=self.path, **options)

    def records(self):
        return [json.loads(line) for line in self.path.read_bytes().splitlines()]

    def steps(self):
        return sorted((record for record in self.records() if record["type"] == "step"), key=lambda step: step["idx"])

    def parents(self):
        names = {step["idx"]: step["name"] for step in self.steps()}
        return {step["name"]: names.get(step["parent_idx"]) for step in self.steps()}


@pytest.fixture
def recording(tmp_path):
    return Recording(tmp_path / "runs.jsonl")
