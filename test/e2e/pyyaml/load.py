"""Reads a JSON list of YAML texts, and says what each of PyYAML's two parsers makes of each."""
import json
import sys

import yaml


class Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


def load(text, loader):
    try:
        value = yaml.load(text, Loader=loader)
        return {"repr": repr(value), "dump": yaml.dump(value, Dumper=Dumper, sort_keys=False)}
    except yaml.MarkedYAMLError as error:
        marks = [error.problem_mark, error.context_mark]
        return {"error": str(error), "lines": [mark.line + 1 for mark in marks if mark], "kind": type(error).__name__}
    except Exception as error:  # A bad date is a ValueError, for one.
        return {"error": repr(error), "kind": type(error).__name__}


json.dump([{"c": load(text, yaml.CSafeLoader), "pure": load(text, yaml.SafeLoader)} for text in json.load(sys.stdin)], sys.stdout)
