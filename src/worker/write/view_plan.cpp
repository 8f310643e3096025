#include "worker/write/view_plan.h"

#include <format>
#include <set>

#include "base/text.h"
#include "engine/postgres_dialect.h"
#include "worker/tasks/column_lineage.h"
#include "worker/write/target.h"

namespace lochan::worker {
namespace {

model::ViewSource source_of(const work::Relation& table, const std::string& sql) {
  model::ViewSource source{.id = table.id, .name = table.name.dotted()};
  if (table.schema.is_null()) return source;
  for (const iceberg::Field& field : iceberg::schema_from_json(table.schema).fields) {
    if (to_lower(sql).contains(to_lower(sql_identifier(field.name)))) source.field_ids[field.name] = field.id;
  }
  return source;
}

}  // namespace

work::TableChange plan_view(Job& job, Inputs& inputs, const TableName& name, const std::string& sql,
                            const engine::StatementFacts& facts) {
  if (inputs.target().kind.value_or(model::TableKind::view) != model::TableKind::view)
    throw held_by_other_kind(name, "a table");
  if (inputs.has_opened(name)) {
    throw Error(ErrorKind::invalid, std::format("The view {} would read itself.", name.dotted()),
                "Give it another name.");
  }
  if (facts.lists_catalog) throw Error(ErrorKind::invalid, "A view cannot read information_schema or SHOW.");
  work::PutView view{
      .sql = std::string(trim(sql)), .columns = job.session().query(sql)->columns(), .reads = facts.tables};
  for (const std::string& table : engine::speaks_postgres(job.session()) ? facts.tables : Texts())
    view.sources.push_back(source_of(inputs.relation(table), sql));
  std::set<std::string> seen;
  for (const engine::Column& column : view.columns) {
    if (seen.insert(to_lower(column.name)).second) continue;
    throw Error(ErrorKind::invalid, std::format("Two columns are named {}.", excerpt(column.name)),
                "Give one an alias.");
  }
  inputs.stage({.name = name, .view_sql = view.sql});
  const Making making{facts.normalized, facts.tables, trace_shapes(job, inputs, sql, facts.tables)};
  model::WriteLineage derived = lineage_of_view(inputs, making, view.columns);
  return {.change = std::move(view),
          .sources = inputs.sources(),
          .lineage = with_reads(making.traced, facts.tables),
          .derived = std::move(derived)};
}

}  // namespace lochan::worker
