"""Has Heat's own code work out the user-data of the server `s`, for each template in a JSON list.

No stack is created. A config's id stands for its text, where Heat would ask its database.
"""
import json
import logging
import sys
import warnings
from email.mime.multipart import MIMEMultipart

warnings.simplefilter("ignore")
logging.disable()

from heat.common import identifier, template_format
from heat.engine import environment, function, stk_defn, template
from heat.engine.resources.openstack.heat.multi_part import MultipartMime


def user_data(text, parameters):
    parsed = template.Template(template_format.parse(text), env=environment.Environment({"parameters": parameters}))
    stack = stk_defn.StackDefinition(None, parsed, identifier.HeatIdentifier("project", "stack", "id"), {})
    stack.parameters.validate()

    def properties(name):
        return stack.resource_definition(name)._properties

    if "c" in stack.enabled_rsrc_names():
        function.validate(properties("c"))
        config = function.resolve(properties("c"))
        if "parts" in config:
            parts = []
            for part in config["parts"]:
                MultipartMime._append_part(parts, part["config"], part.get("subtype"), part.get("filename"))
            return MIMEMultipart(_subparts=parts).as_string()
        return "#cloud-config\n" + template_format.yaml.dump(config["cloud_config"], Dumper=template_format.yaml_dumper)
    function.validate(properties("s"))
    return function.resolve(properties("s"))["user_data"]


def outcome(case):
    try:
        return {"text": user_data(case["Template"], case["Parameters"] or {})}
    except Exception as error:
        return {"error": repr(error)}


json.dump([outcome(case) for case in json.load(sys.stdin)], sys.stdout)
