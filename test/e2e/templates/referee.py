"""Renders templates as Salt's file.managed does, or with Ansible's template action.

Usage: referee.py DIALECT FOLDER. FOLDER holds context.json, DIALECT.yaml and the files to include.
Standard input is a JSON list of templates, and standard output a JSON list of texts, null for an error.
"""
import json
import logging
import os
import sys
import tempfile
import types
import warnings

import yaml


def salt_renderer(folder, scratch):
    """Gives Salt's renderer on a masterless minion whose file root is folder. Only the mine is a stand-in."""
    import salt.config
    import salt.fileclient
    import salt.loader
    import salt.utils.templates

    opts = salt.config.apply_minion_config({
        "id": "referee", "root_dir": scratch, "file_client": "local", "file_roots": {"base": [folder]},
        "fileserver_backend": ["roots"], "grains": {}, "pillar": {},
    })
    functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
    client = salt.fileclient.get_file_client(opts)

    def render(source, variables):
        functions.pack.update(__grains__=variables["grains"], __pillar__=variables["pillar"])
        functions["mine.get"] = lambda *args, **named: variables["mine"]
        result = salt.utils.templates.JINJA(source, from_str=True, to_str=True, context=variables, salt=functions,
                                            opts=opts, saltenv="base", fileclient=client)
        if not result["result"]:
            raise RuntimeError(result["data"])
        return result["data"]

    return render


def ansible_renderer(folder, scratch):
    """Gives Ansible's template action. The copy action, which would take the result to a host, is a stand-in."""
    from ansible.parsing.dataloader import DataLoader
    from ansible.playbook.task import Task
    from ansible.plugins.action.template import ActionModule
    from ansible.plugins.loader import init_plugin_loader
    from ansible.template import Templar
    from ansible.utils.collection_loader import AnsibleCollectionConfig

    if not AnsibleCollectionConfig.collection_finder:
        init_plugin_loader()

    def copy_action(_name, task, **_rest):
        with open(task.args["src"], encoding="utf-8", newline="") as rendered:
            result = {"text": rendered.read()}
        return types.SimpleNamespace(run=lambda task_vars: result)

    loader = DataLoader()
    task = Task()
    task.args = {"src": os.path.join(scratch, "case"), "dest": "/rendered"}
    connection = types.SimpleNamespace(_shell=types.SimpleNamespace(tmpdir=scratch))
    plugins = types.SimpleNamespace(action_loader=types.SimpleNamespace(get=copy_action))
    templar = Templar(loader)
    action = ActionModule(task, connection, None, loader, templar, plugins)

    def render(source, variables):
        with open(task.args["src"], "w", encoding="utf-8", newline="") as file:
            file.write(source)
        templar.available_variables = dict(variables, ansible_search_path=[folder])
        result = action.run(task_vars=templar.available_variables)
        if "text" not in result:
            raise RuntimeError(result["msg"])
        return result["text"]

    return render


RENDERERS = {"salt": salt_renderer, "ansible": ansible_renderer}


def main(dialect, folder):
    warnings.simplefilter("ignore")
    logging.disable()
    os.environ["ANSIBLE_JINJA2_EXTENSIONS"] = "jinja2.ext.do,jinja2.ext.loopcontrols"
    with open(folder + "/context.json", encoding="utf-8") as file:
        context = json.load(file)
    with open(f"{folder}/{dialect}.yaml", encoding="utf-8") as file:
        context = json.dumps(context | yaml.safe_load(file))
    texts = []
    with tempfile.TemporaryDirectory() as scratch:
        render = RENDERERS[dialect](folder, scratch)
        for source in json.load(sys.stdin):
            try:
                texts.append(render(source, json.loads(context)))
            except Exception:
                texts.append(None)
    json.dump(texts, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
