"""Put network files through each of cloud-init's renderers, and netplan's output through its generator.

Run it only in a throw-away root: some renderers ignore their target folder. PYTHONPATH supplies
cloud-init, and the argument is the generator. Reads a JSON list of {"kind", "data" (base64)}, and
writes for each a map from every program that rejects it to the complaint.
"""
import base64
import importlib
import json
import logging
import subprocess
import sys
import tempfile
from unittest import mock

import yaml
from cloudinit import net
from cloudinit.config import schema
from cloudinit.net import netplan, network_state
from cloudinit.sources.helpers import openstack

NICS = {f"52:54:00:ab:00:0{n}": f"ens{n + 2}" for n in range(1, 5)}
SETTINGS = {"sysconfig": {"flavor": "rhel", "control": "etc/sysconfig/network", "iface_templates": "%(base)s/network-scripts/ifcfg-%(name)s",
                          "route_templates": {"ipv4": "%(base)s/network-scripts/route-%(name)s", "ipv6": "%(base)s/network-scripts/route6-%(name)s"}}}
SETTINGS["sysconfig"]["templates"] = dict(SETTINGS["sysconfig"])


def render(name, config):
    try:
        module = importlib.import_module("cloudinit.net." + name)
    except ImportError:  # This release has no such renderer.
        return
    renderer = module.Renderer(SETTINGS.get(name, {}))
    passes_through = {"renderer": renderer} if "renderer" in network_state.parse_net_config_data.__code__.co_varnames else {}
    state = network_state.parse_net_config_data(config, skip_broken=False, **passes_through)
    with tempfile.TemporaryDirectory() as root:
        renderer.render_network_state(state, target=root)
        if name == "netplan":
            generated = subprocess.run([sys.argv[1], "--root-dir", root], capture_output=True, text=True, errors="replace")
            if generated.returncode != 0:
                raise ValueError(generated.stderr.split("by others.")[-1])


def check_schema(config):
    if config["version"] == 1 and hasattr(schema, "SchemaType"):
        for entry in config["config"]:  # cloud-init writes and reads this key on any device, but its schema knows it only on a NIC.
            entry.pop("accept-ra", None)
        kind = schema.SchemaType.NETWORK_CONFIG_V1
        schema.validate_cloudconfig_schema({"network": config}, schema_type=kind, strict=True, log_deprecations=False)


def complaints(kind, data, programs):
    found = {}
    for program in programs:
        try:
            config = yaml.safe_load(data) if kind == "nocloud" else openstack.convert_net_json(json.loads(data), known_macs=NICS)
            check_schema(config) if program == "schema" else render(program, config)
        except Exception as failure:
            found[program] = repr(failure)
    return found


logging.disable(logging.CRITICAL)
net.get_interfaces_by_mac = network_state.get_interfaces_by_mac = lambda *args, **kwargs: NICS
net.get_ib_hwaddrs_by_interface = dict
with mock.patch.object(netplan.Renderer, "features", ["dhcp-use-domains", "ipv6-mtu"]), \
        mock.patch.object(netplan.Renderer, "_netplan_generate"), mock.patch.object(netplan.Renderer, "_net_setup_link"), \
        mock.patch("cloudinit.util.chownbyname"):
    json.dump([complaints(q["kind"], base64.b64decode(q["data"]), sys.argv[2:]) for q in json.load(sys.stdin)], sys.stdout)
