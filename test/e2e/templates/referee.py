"""Renders templates with Jinja2, set up with the filters of Ansible or of Salt themselves.

Usage: referee.py DIALECT FOLDER. FOLDER holds context.json and the files to include. Standard
input is a JSON list of templates, and standard output a JSON list of texts, null for an error.
"""
import copy
import json
import sys
import types
import warnings

import jinja2

warnings.simplefilter("ignore")
dialect, folder = sys.argv[1:]
with open(folder + "/context.json", encoding="utf-8") as file:
    context = json.load(file)


class Undefined(jinja2.StrictUndefined):
    """May be tested and compared, and nothing else."""

    __bool__ = jinja2.Undefined.__bool__
    __eq__ = jinja2.Undefined.__eq__
    __ne__ = jinja2.Undefined.__ne__
    __hash__ = jinja2.Undefined.__hash__
    __repr__ = jinja2.Undefined._fail_with_undefined_error


class Chainable(Undefined):
    __getattr__ = jinja2.ChainableUndefined.__getattr__
    __getitem__ = jinja2.ChainableUndefined.__getitem__


class Functions(dict):
    """Allows salt.pillar.get beside salt['pillar.get']."""

    def __getattr__(self, module):
        if module not in ("grains", "pillar", "mine"):
            raise AttributeError(module)
        return types.SimpleNamespace(**{name.split(".")[1]: f for name, f in self.items() if name.startswith(module + ".")})


env = jinja2.Environment(
    loader=jinja2.FileSystemLoader(folder),
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
    keep_trailing_newline=True,
    trim_blocks=dialect == "ansible",
    undefined=Chainable if dialect == "ansible" else Undefined,
    cache_size=0,
)


def set_up_ansible():
    from ansible.plugins.filter import core, mathstuff
    from ansible.plugins.test import core as core_tests, files, mathstuff as math_tests
    from ansible.template import _unroll_iterator
    from ansible_collections.ansible.utils.plugins.filter import ipaddr, ipmath, ipv4, ipv6, ipwrap, nthhost

    for module in core, mathstuff, ipaddr, ipmath, ipv4, ipv6, ipwrap, nthhost:
        env.filters.update(module.FilterModule().filters())
    for module in core_tests, files, math_tests:
        env.tests.update(module.TestModule().tests())
    env.filters.update({name: _unroll_iterator(f) for name, f in env.filters.items()})
    env.globals["range"] = _unroll_iterator(range)
    return lambda variables: None


def set_up_salt():
    import salt.modules.grains
    import salt.modules.pillar
    import salt.utils.hashutils
    import salt.utils.jinja
    import salt.utils.yamlencoding
    from salt.utils.decorators.jinja import JinjaFilter, JinjaTest

    env.add_extension(salt.utils.jinja.SerializerExtension)
    env.finalize = None  # Salt releases differ in how they print a map; we print it as Jinja2 does.
    env.filters.update({name: f for name, f in JinjaFilter.salt_jinja_filters.items() if name not in ("tojson", "indent")})
    env.tests.update(JinjaTest.salt_jinja_tests, list=salt.utils.data.is_list)
    salt.utils.secret.mask_pillar.set(False)
    grains, pillar = salt.modules.grains, salt.modules.pillar

    def prepare(variables):
        grains.__grains__, pillar.__pillar__, pillar.__opts__ = variables["grains"], variables["pillar"], {}
        env.globals.update(variables, salt=Functions({
            "grains.get": grains.get, "grains.filter_by": grains.filter_by,
            "pillar.get": pillar.get, "pillar.filter_by": pillar.filter_by,
            "mine.get": lambda *args, **named: variables["mine"],
        }))

    return prepare


prepare = {"ansible": set_up_ansible, "salt": set_up_salt}[dialect]()


def render(source):
    variables = copy.deepcopy(context)
    prepare(variables)
    try:
        return env.from_string(source).render(variables)
    except Exception:
        return None


json.dump([render(source) for source in json.load(sys.stdin)], sys.stdout)
