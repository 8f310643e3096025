// Iceberg has no HUGEINT, JSON or ENUM, and SQL treats what stands in for them otherwise: `//` does not round a
// decimal. A column may note its exact type in its doc, and then be read as that.
#pragma once

#include "engine/session.h"
#include "iceberg/evolution.h"

namespace lochan::engine {

// The rows' fields, with a note on each whose type is stored as another.
std::vector<iceberg::Field> exact_fields(Rows& rows);
// Gives the schema's columns the notes of these fields, and takes any other note away.
void note_exact_types(iceberg::EvolvedSchema& schema, const std::vector<iceberg::Field>& fields, bool notes_narrowing);
std::string exact_type_of(const iceberg::Field& field);  // In SQL. Empty if it has no note.

}  // namespace lochan::engine
