from mlassess.cli import options, output


def schema(as_json: options.Json = False) -> None:
    """Print the config's JSON Schema, for editors.

    \b
    Example:
      mlassess schema > mlassess.schema.json
    """
    from mlassess.config.schema import json_schema

    output.write_json(json_schema())
