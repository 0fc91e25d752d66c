"""Renders node n0 of each model folder named, with Debian's reclass, and prints a JSON list of the outcomes."""
import collections
import collections.abc
import contextlib
import io
import json
import os
import sys

collections.Iterable = collections.abc.Iterable  # reclass 1.7 needs the name that Python 3.10 dropped.

import yaml
from reclass import get_storage
from reclass.core import Core
from reclass.settings import Settings
from reclass.values import parser_funcs


def once(build):
    """reclass builds its grammar again and again, which is most of its time here."""
    built = []
    return lambda *args: built[0] if built else built.append(build(*args)) or built[0]


parser_funcs.get_ref_parser = once(parser_funcs.get_ref_parser)
parser_funcs.get_simple_ref_parser = once(parser_funcs.get_simple_ref_parser)


def render(folder):
    with open(os.path.join(folder, "reclass-config.yml"), encoding="utf-8") as file:
        config = yaml.safe_load(file) or {}
    settings = Settings(config)
    storage = get_storage("yaml_fs", folder + "/nodes", folder + "/classes", settings.compose_node_name)
    node = Core(storage, config.get("class_mappings"), settings).nodeinfo("n0")
    keys = ["classes", "applications", "parameters", "environment"] + (["exports"] if node["exports"] else [])
    return json.dumps({key: node[key] for key in keys})


def outcome(folder):
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return {"node": render(folder)}
    except Exception as error:
        return {"error": type(error).__name__}


json.dump([outcome(folder) for folder in sys.argv[1:]], sys.stdout)
