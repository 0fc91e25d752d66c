# shellcheck shell=bash
# A validator for the schemas of specs and plans.
apt_install python3-jsonschema python3-yaml
