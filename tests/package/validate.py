"""Validates YAML files with jsonschema, and prints a line for each that fails: validate.py SCHEMA FILE..."""
import json
import sys

import jsonschema
import yaml


class Loader(yaml.SafeLoader):
    """Leaves dates as text, as YAML 1.2 and editors do."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", Loader.construct_scalar)

with open(sys.argv[1], encoding="utf-8") as file:
    schema = json.load(file)
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)

for path in sys.argv[2:]:
    with open(path, encoding="utf-8") as file:
        error = jsonschema.exceptions.best_match(validator.iter_errors(yaml.load(file, Loader)))
    if error:
        print(f"{path}: {'.'.join(map(str, error.absolute_path))}: {error.message}")
