#include "engine/exact_types.h"

#include <format>

#include "engine/duck/chunks.h"
#include "engine/duck/types.h"

namespace lochan::engine {
namespace {

constexpr std::string_view exact_type_mark = "In DuckDB: ";

}  // namespace

std::string note_of_type(const dd::LogicalType& exact, const iceberg::Type& stored) {
  std::string text = exact.ToString();
  if (exact.id() == dd::LogicalTypeId::VARCHAR && !dd::StringType::GetCollation(exact).empty())
    text = "VARCHAR COLLATE " + dd::StringType::GetCollation(exact);
  // No cast can name a bare NULL, which DuckDB's own tables hold as an integer too, or a collation within a type.
  if (text == duckdb_type(stored).ToString() || text.contains("\"NULL\"") ||
      (exact.IsNested() && text.contains(" COLLATE ")))
    return {};
  return std::format("{}{}", exact_type_mark, text);
}

std::vector<iceberg::Field> exact_fields(Rows& rows) {
  std::vector<iceberg::Field> fields = rows.fields();
  for (auto&& [field, type] : std::views::zip(fields, Chunks::of(rows).types))
    field.doc = note_of_type(type, field.type);
  return fields;
}

void note_exact_types(iceberg::EvolvedSchema& schema, const std::vector<iceberg::Field>& fields, bool notes_narrowing) {
  const iceberg::Schema given{.fields = fields};
  for (iceberg::Field& column : schema.schema.fields) {
    const iceberg::Field* field = given.find(column.name);
    std::string note = field != nullptr && field->doc.starts_with(exact_type_mark) ? field->doc : "";
    // A column keeps its type when narrower values come.
    if (notes_narrowing && field != nullptr && note.empty() && !column.type.is_nested())
      note = note_of_type(duckdb_type(field->type), column.type);
    if (note == column.doc || (note.empty() && !column.doc.starts_with(exact_type_mark))) continue;
    column.doc = note;
    schema.changed = true;
  }
}

std::string exact_type_of(const iceberg::Field& field) {
  return field.doc.starts_with(exact_type_mark) ? field.doc.substr(exact_type_mark.size()) : "";
}

}  // namespace lochan::engine
