"""Answer questions with cloud-init's own code, which PYTHONPATH supplies.

Reads a JSON list of {"kind", "data" (base64)} and writes a list of {"value", "warnings"}.
Nothing is run or fetched: scripts are only stored, and the network is only rendered.
"""
import base64
import json
import logging
import os
import sys
import tempfile
from unittest import mock

import yaml
from cloudinit import handlers, helpers, net, sources, user_data, util
from cloudinit.handlers import cloud_config, jinja_template, shell_script
from cloudinit.net import eni, network_state
from cloudinit.sources.helpers import openstack

NICS = {f"52:54:00:ab:00:0{n}": f"ens{n + 2}" for n in range(1, 5)}
warnings = []


class Recorder(logging.Handler):
    def emit(self, record):
        if record.levelname in ("WARNING", "ERROR") and "eprecated" not in record.getMessage():
            warnings.append(record.getMessage())


def consume(data):
    """The merged cloud-config, and the scripts in the order that they would run."""
    with tempfile.TemporaryDirectory() as top:
        paths = helpers.Paths({"cloud_dir": top, "run_dir": top}, mock.Mock(get_instance_id=lambda: "i"))
        config, scripts = cloud_config.CloudConfigPartHandler(paths), shell_script.ShellScriptPartHandler(paths)
        with open(os.path.join(top, "instance-data-sensitive.json"), "w") as file:
            json.dump({"v1": {"local_hostname": "node1"}}, file)
        with open(os.path.join(top, "instance-data.json"), "w") as file:
            json.dump({"v1": {"local_hostname": "node1"}}, file)
        known = helpers.ContentHandlers()
        for handler in config, scripts, jinja_template.JinjaTemplatePartHandler(paths, sub_handlers=[config, scripts]):
            known.register(handler)
        state = {"handlers": known, "data": None, "frequency": "once-per-instance", "excluded": ["text/cloud-boothook"]}
        handlers.call_begin(config, None, state["frequency"])
        with mock.patch.object(user_data, "read_file_or_url", side_effect=AssertionError):
            handlers.walk(user_data.UserDataProcessor(paths).process(data), handlers.walker_callback, state)
        names = sorted(os.listdir(scripts.script_dir)) if os.path.isdir(scripts.script_dir) else []
        texts = [open(os.path.join(scripts.script_dir, name), encoding="utf-8").read() for name in names]
        return {"config": config.cloud_buf or {}, "scripts": texts}


def interfaces(config):
    """What each interface ends up with, whichever format said it."""
    state, result = network_state.parse_net_config_data(config, skip_broken=False), {}
    for iface in state.iter_interfaces():
        facts = {f"{key} {iface[key]}" for key in ("mtu", "vlan_id", "vlan-raw-device", "bond-master") if iface.get(key)}
        if iface["type"] == "physical" and iface.get("mac_address"):
            facts.add("mac " + iface["mac_address"])
        if iface["type"] == "bond":
            facts |= {f"{key.replace('_', '-')} {value}" for key, value in iface.items() if key.startswith("bond") and key != "bond-slaves"}
        for subnet in iface["subnets"]:
            facts.add("{address}/{prefix}".format(**subnet) if "address" in subnet else subnet["type"])
            facts |= {"dns " + server for server in subnet.get("dns_nameservers", [])}
            facts |= {"search " + domain for domain in subnet.get("dns_search", [])}
            if subnet.get("gateway"):
                facts.add(f"{'::' if ':' in subnet['gateway'] else '0.0.0.0'}/0 via {subnet['gateway']}")
            facts |= {"{network}/{prefix} via {gateway}".format(**route) + (f" metric {route['metric']}" if route.get("metric") else "")
                      for route in subnet["routes"]}
        result[iface["name"]] = sorted(facts)
    return {"interfaces": result, "ifupdown": eni.Renderer()._render_interfaces(state)}


def render(data):
    """What cloud-init makes of a template, for the node1 of a NoCloud drive."""
    instance = {"v1": {"local_hostname": "node1"}, "ds": {"meta_data": {"rack-name": "a: b", "ports": [1, 2]}}}
    text = jinja_template.render_jinja_payload(data.decode(), "template", instance)
    return util.shellify(yaml.safe_load(text)["runcmd"])


QUESTIONS = {
    "template": render,
    "yaml": yaml.safe_load,
    "user-data": consume,
    "vendor_data.json": lambda data: consume(sources.convert_vendordata(json.loads(data))),
    "nocloud": lambda data: interfaces(yaml.safe_load(data)),
    "config-2": lambda data: interfaces(openstack.convert_net_json(json.loads(data), known_macs=NICS)),
}

logging.getLogger().addHandler(Recorder())
net.get_interfaces_by_mac = network_state.get_interfaces_by_mac = lambda *args, **kwargs: NICS
net.get_ib_hwaddrs_by_interface = dict
answers = []
for question in json.load(sys.stdin):
    warnings.clear()
    try:
        value = QUESTIONS[question["kind"]](base64.b64decode(question["data"]))
    except Exception as failure:
        value = None
        warnings.append(repr(failure))
    answers.append({"value": value, "warnings": list(warnings)})
json.dump(answers, sys.stdout, default=str)
