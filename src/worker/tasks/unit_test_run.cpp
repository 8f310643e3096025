#include "worker/tasks/unit_test_run.h"

#include <format>

#include "base/text.h"
#include "engine/data_files.h"
#include "engine/results.h"
#include "iceberg/metadata.h"
#include "worker/queries/inputs.h"
#include "worker/tasks/source_lines.h"

namespace lochan::worker {
namespace {

using Columns = std::vector<engine::Column>;

constexpr std::size_t shown_rows_max = 20;

Columns stored_columns(const iceberg::Schema& schema) {
  Columns columns;
  for (const iceberg::Field& field : schema.fields) columns.push_back({field.name, engine::sql_type(field.type)});
  return columns;
}

// As the project will build the table, or else as it is. None if neither is known.
Columns columns_of_input(const Inputs& inputs, const std::string& key, const model::ProjectLineage& lineage) {
  const auto own = std::ranges::find(lineage, key, [](const auto& entry) { return to_lower(entry.first); });
  if (own != lineage.end() && !own->second.schema.is_null())
    return stored_columns(iceberg::schema_from_json(own->second.schema));
  if (inputs.find(key)->error) return {};
  const work::Relation& table = inputs.relation(key);
  return table.view_sql.empty() ? stored_columns(iceberg::schema_from_json(table.schema)) : table.view_columns;
}

const engine::Column& column_named(const Columns& columns, const std::string& name, std::string_view owner) {
  const auto found =
      std::ranges::find(columns, to_lower(name), [](const engine::Column& each) { return to_lower(each.name); });
  if (found != columns.end()) return *found;
  const auto names = columns | std::views::transform(&engine::Column::name) | std::ranges::to<Texts>();
  throw Error(ErrorKind::invalid, std::format("{} has no column {}.", owner, excerpt(name)), suggestion(name, names));
}

bool is_numeric(const std::string& type) {
  return type.starts_with("DECIMAL") || type.ends_with("INT") || type == "INTEGER";
}

// A column without a type has that of its values. An expected number is not cast, which would round it.
std::string query_of_rows(const project::TestRows& given, const Columns& columns, bool is_expected) {
  const auto select = [&](const std::vector<project::TestValue>* row) {
    Texts values;
    for (const auto& [name, type] : columns) {
      const auto place = std::ranges::find(given.columns, to_lower(name), to_lower);
      const project::TestValue value = row != nullptr && place != given.columns.end()
                                           ? (*row)[place - given.columns.begin()]
                                           : project::TestValue{"NULL", "NULL"};
      const bool is_as_written = type.empty() || (is_expected && value.is_number && is_numeric(type));
      values.push_back(is_as_written ? value.literal : std::format("CAST({} AS {})", value.text, type));
    }
    return '(' + join(values, ", ") + ')';
  };
  Texts rows;
  for (const auto& row : given.rows) rows.push_back(select(&row));
  if (rows.empty()) rows.push_back(select(nullptr));
  const auto names = columns | std::views::transform([](const auto& each) { return sql_identifier(each.name); }) |
                     std::ranges::to<Texts>();
  return std::format("FROM (VALUES {}) AS given ({}) WHERE {}", join(rows, ", "), join(names, ", "),
                     !given.rows.empty());
}

void provide_given(Job& job, const project::UnitTest& test, const model::ProjectLineage& lineage) {
  const Inputs inputs(job, {.tables = test.given | std::views::keys | std::ranges::to<Texts>()});
  for (const auto& [key, rows] : test.given) {
    Columns columns = columns_of_input(inputs, key, lineage);
    if (columns.empty()) {
      for (const std::string& name : rows.columns) columns.push_back({.name = name});
    }
    if (columns.empty())
      throw Error(ErrorKind::invalid, std::format("The columns of {} are not known.", key),
                  "Create it, or give it a row.");
    for (const std::string& name : rows.columns) column_named(columns, name, key);
    job.session().provide({.name = TableName::parse(key), .view_sql = query_of_rows(rows, columns, false)});
  }
}

// The rows of one query that the other lacks, each as often as it does.
std::string surplus(Job& job, std::string_view title, std::string_view more, std::string_view less) {
  const auto query =
      job.session().query(std::format(R"(FROM (FROM "$test".{} EXCEPT ALL FROM "$test".{}) ORDER BY ALL)", more, less));
  const Columns columns = query->columns();
  const std::vector<engine::TextRow> rows = engine::text_rows(job.session(), *query, shown_rows_max + 1);
  std::string text = rows.empty() ? "" : std::format("{}\n", title);
  for (const engine::TextRow& row : rows | std::views::take(shown_rows_max)) {
    Texts values;
    for (const auto& [column, value] : std::views::zip(columns, row))
      values.push_back(std::format("{}: {}", column.name,
                                   !value                     ? "null"
                                   : column.type == "VARCHAR" ? sql_literal(*value)
                                                              : *value));
    text += std::format("  {{{}}}\n", join(values, ", "));
  }
  return rows.size() > shown_rows_max ? text + "  …\n" : text;
}

}  // namespace

std::string run_unit_test(Job& job, const project::Asset& asset, const project::UnitTest& test,
                          const model::ProjectLineage& lineage) {
  job.begin_try();
  job.session().set_user(job.assignment.user);
  provide_given(job, test, lineage);
  Columns made;
  try {
    made = job.session().query(at_line(asset.sql, asset.sql_line))->columns();
  } catch (const Error& error) {
    throw located(error, asset);
  }
  Columns compared = test.expected.rows.empty() ? made : Columns();
  for (const std::string& name : test.expected.columns) compared.push_back(column_named(made, name, asset.name));
  const auto names = compared | std::views::transform([](const auto& each) { return sql_identifier(each.name); }) |
                     std::ranges::to<Texts>();
  const auto provide = [&](std::string name, std::string sql) {
    job.session().provide({.name = {"$test", std::move(name)}, .view_sql = std::move(sql)});
  };
  provide("asset", asset.sql);
  provide("actual", std::format(R"(SELECT {} FROM "$test".asset)", join(names, ", ")));
  provide("expected", query_of_rows(test.expected, compared, true));
  const std::string missing = surplus(job, "Expected, but missing:", "expected", "actual");
  return std::string(trim(missing + surplus(job, "Not expected:", "actual", "expected")));
}

}  // namespace lochan::worker
