"""Changes one field of a nested definition."""


def assign(definition, path, value):
    section, _, key = path.partition(".")
    if key:
        fields = definition.get(section, {})
        value = ({"name": fields} if isinstance(fields, str) else fields) | {key: value}
    definition[section] = value
