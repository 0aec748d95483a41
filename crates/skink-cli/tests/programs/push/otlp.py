"""Decodes OTLP profiles with OpenTelemetry's own types, and checks the rules of the dictionary. As a program, it decodes a file."""

import json, sys

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service


def value_of(any_value):
    return getattr(any_value, any_value.WhichOneof("value"))


def check(request):
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that OTLP does not define"
    tables = request.dictionary
    assert tables.string_table[0] == "" and len(set(tables.string_table)) == len(tables.string_table)
    assert (tables.link_table[0].trace_id, tables.link_table[0].span_id) == (bytes(16), bytes(8))
    for table in tables.mapping_table, tables.location_table, tables.function_table, tables.attribute_table, tables.stack_table:
        rows = [row.SerializeToString() for row in table]
        assert rows[0] == b"" and len(set(rows)) == len(rows), "a table lacks its empty row, or repeats a row"


def decode(body):
    request = service.ExportProfilesServiceRequest.FromString(body)
    check(request)
    tables, strings = request.dictionary, request.dictionary.string_table

    def attributes(indices):
        found = {strings[row.key_strindex]: value_of(row.value) for row in (tables.attribute_table[i] for i in indices)}
        assert len(found) == len(indices), "a key is repeated"
        return found

    def frames(sample):
        for location in (tables.location_table[i] for i in tables.stack_table[sample.stack_index].location_indices):
            for line in location.lines:
                function = tables.function_table[line.function_index]
                name = strings[function.system_name_strindex or function.name_strindex]
                yield [name, strings[function.filename_strindex], line.line, line is not location.lines[-1]]

    def type_of(value_type):
        return f"{strings[value_type.type_strindex]}/{strings[value_type.unit_strindex]}"

    def describe(profile):
        assert all(len(sample.values) == 1 for sample in profile.samples)
        return {
            "type": type_of(profile.sample_type),
            "period": f"{profile.period} {type_of(profile.period_type)}",
            "start_ns": profile.time_unix_nano,
            "duration_ns": profile.duration_nano,
            "samples": [
                {"frames": list(frames(sample)), "attributes": attributes(sample.attribute_indices), "value": sample.values[0]}
                for sample in profile.samples
            ],
        }

    [resource] = request.resource_profiles
    [scope] = resource.scope_profiles
    return {
        "resource": {pair.key: value_of(pair.value) for pair in resource.resource.attributes},
        "libraries": {strings[row.filename_strindex]: attributes(row.attribute_indices) for row in tables.mapping_table},
        "profiles": [describe(profile) for profile in scope.profiles],
        "text": body.decode("latin-1"),
    }


def partial_success(**fields):
    return service.ExportProfilesServiceResponse(partial_success=fields).SerializeToString()


def status(message):
    """Returns a `google.rpc.Status`, whose second field is the message."""
    return bytes([0x12, len(message)]) + message.encode()


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        print(json.dumps(decode(file.read())))
