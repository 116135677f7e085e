"""Holds JSON to docs/schemas. The published schemas let fields and enumerations grow, so the tests
close them: whatever Inquest writes must be described."""

import json

import jsonschema

from harness import ROOT
from sharing import objects_in

PUBLISHED = {path.name: json.loads(path.read_text())
             for path in (ROOT / "docs/schemas").glob("*.schema.json")}


def _closed(schema):
    if isinstance(schema, list):
        return [_closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {key: _closed(value) for key, value in schema.items()}
    if schema.get("type") == "object":
        closed["additionalProperties"] = False
    if "examples" in schema:
        closed["enum"] = schema["examples"]
    if schema.get("description") == "A record of a later version":
        return False
    return closed


CLOSED = _closed(PUBLISHED)


def problems(document, name=None, schemas=CLOSED):
    schema = schemas[f"{name or document['format'].removeprefix('inquest-')}.schema.json"]
    errors = jsonschema.Draft202012Validator(schema).iter_errors(document)
    reports = [each["report"] for each in objects_in(document) if "report" in each]
    return ([f"{error.json_path}: {error.message[-200:]}" for error in errors]
            + [problem for report in reports for problem in problems(report, "report", schemas)])
