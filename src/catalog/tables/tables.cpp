#include "catalog/tables/tables.h"

#include <format>

#include "base/error.h"
#include "base/text.h"
#include "catalog/environments/namespaces.h"
#include "catalog/lifecycle/retention.h"
#include "catalog/policies/in_force.h"
#include "catalog/policies/reader_policy.h"
#include "catalog/tables/descriptions.h"
#include "iceberg/types.h"
#include "metastore/stores/catalog/heads.h"

namespace lochan::catalog {
namespace {

// Counts tell of hidden rows, and the metadata holds the bounds of every column.
api::TableSummary summary(Transaction& transaction, const Actor& actor, const model::Table& table) {
  api::TableSummary shown{description_of(table), table.id,   table.name.namespace_path,
                          table.name.name,       table.kind, table.state};
  if (!policy_for(transaction, actor, table)) {
    shown.row_count = table.row_count;
    shown.size_bytes = table.size_bytes;
    shown.file_count = table.file_count;
    shown.metadata_location = table.metadata_location;
  }
  shown.last_write_at = table.last_write_at;
  shown.expires_at = expiry_of(transaction, actor, table);
  shown.expires_soon = shown.expires_at && shown.expires_at <= time_after(std::chrono::days(actor.expiry_warning_days));
  return shown;
}

std::string state_message(const model::Table& table) {
  if (table.is_artifact())
    return std::format("It is an artifact. See `lochan artifact versions list {}`.", table.name.dotted());
  switch (table.state) {
    case model::TableState::not_published:
      return "Its first build failed a check, so it cannot be read until a run passes. See `lochan check list`.";
    case model::TableState::kept:
      return "Its last build failed a check and was kept. See `lochan check list`.";
    case model::TableState::published:
      break;
  }
  return {};
}

// A view's SQL would tell of the tables in it, so it shows only to those who may read them all.
void add_references(Transaction& transaction, const Actor& actor, const model::Table& table, api::Table& shown) {
  for (const std::string& name : table.view_reads) {
    if (!actor.caller.may(Action::read_table, scope_of_name(transaction, actor, TableName::parse(name)))) {
      ++shown.hidden_references;
    } else if (const auto read = find_table(transaction, actor.environment, name)) {
      shown.references.push_back({read->id, read->name.dotted()});
    } else {
      shown.references.push_back({.name = name});
    }
  }
  if (shown.hidden_references == 0 && !holds_hidden_values(transaction, actor, table)) shown.sql = table.view_sql;
}

void add_policies(Transaction& transaction, const Actor& actor, const model::Table& table, api::Table& shown) {
  PolicyReport report(transaction, actor);
  shown.inherited_policies =
      report.inherited_by(table, actor.caller.may(Action::manage_policy, {}) ? nullptr : &actor.caller);
  for (const api::TaggedColumn& tagged : report.tags_on(table)) {
    const auto column = std::ranges::find(shown.schema, tagged.column, &api::Column::name);
    if (column != shown.schema.end() && !std::ranges::contains(column->tags, tagged.tag))
      column->tags.push_back(tagged.tag);
  }
}

}  // namespace

bool holds_hidden_values(Transaction& transaction, const Actor& actor, const model::Table& view) {
  return std::ranges::any_of(view.provenance.view_sources, [&](const model::ViewSource& source) {
    if (!source.gave_values) return false;
    const auto table = stores::find(transaction, actor.environment, source.id);
    return !table || !actor.may(Action::read_table, *table) || policy_for(transaction, actor, *table);
  });
}

std::vector<api::Column> columns_of(const model::Table& table) {
  std::vector<api::Column> shown;
  const auto add = [&](const api::DeclaredColumn& column) {
    shown.push_back({column, description_of(table, column.name)});
  };
  for (const model::ViewColumn& column : table.view_columns) add({column.name, column.type});
  if (table.schema.is_null()) return shown;
  for (const iceberg::Field& column : iceberg::schema_from_json(table.schema).fields)
    add({column.name, iceberg::type_name(column.type), !column.required});
  return shown;
}

std::string require_column(const model::Table& table, std::string_view column, ErrorKind if_missing) {
  Texts names;
  for (const api::Column& each : columns_of(table)) {
    if (to_lower(each.name) == to_lower(column)) return each.name;
    names.push_back(each.name);
  }
  throw Error(
      if_missing,
      std::format("{} has no column {}. Its columns are {}.", table.name.dotted(), excerpt(column), join(names, ", ")),
      suggestion(column, names));
}

access::Scope scope_of_name(Transaction& transaction, const Actor& actor, const TableName& name) {
  const auto table =
      actor.environment.at.branch ? find_table(transaction, actor.environment, name.dotted()) : std::nullopt;
  if (table) return actor.scope_of(*table);
  return actor.table_scope(name, stores::find_table_id(transaction, actor.environment, name));
}

Error table_refusal(Transaction& transaction, const Actor& actor, Action action, const TableName& name) {
  const access::Scope scope = scope_of_name(transaction, actor, name);
  if (actor.caller.may(Action::read_table, scope)) return actor.caller.refusal(action, scope);
  actor.caller.note_refusal(action, scope);
  return table_not_found(transaction, actor, name.dotted());
}

Error table_not_found(Transaction& transaction, const Actor& actor, std::string_view dotted_name) {
  const std::string bare_name = to_lower(dotted_name.substr(dotted_name.rfind('.') + 1));
  Texts names;
  std::string elsewhere;
  for (const auto& [id, name] : stores::list_table_names(transaction, actor.environment)) {
    if (!actor.caller.may(Action::read_table, actor.table_scope(name, id))) continue;
    names.push_back(name.dotted());
    if (to_lower(name.name) == bare_name) elsewhere = std::format("Did you mean '{}'?", names.back());
  }
  std::string hint = elsewhere.empty() ? suggestion(dotted_name, names) : elsewhere;
  const auto dropped = stores::find_restorable_table(transaction, actor.environment, dotted_name);
  if (dropped && actor.may(Action::read_table, *dropped))
    hint = "It was deleted. `lochan table undrop` brings it back.";
  if (hint.empty()) hint = "Write a table as namespace.table; `lochan sql \"SHOW TABLES\"` lists them.";
  return {ErrorKind::not_found,
          std::format("There is no table '{}' in the environment '{}'.", dotted_name, actor.environment.address()),
          hint};
}

model::Table require_table(Transaction& transaction, const Actor& actor, std::string_view dotted_name,
                           const std::optional<model::CatalogView>& view) {
  auto table = view ? stores::find_table(transaction, *view, dotted_name)
                    : find_table(transaction, actor.environment, dotted_name);
  if (table && actor.may(Action::read_table, *table)) return std::move(*table);
  if (table) actor.caller.note_refusal(Action::read_table, actor.scope_of(*table));
  throw table_not_found(transaction, actor, dotted_name);
}

std::vector<model::Table> readable_tables(Transaction& transaction, const Actor& actor,
                                          std::string_view namespace_path) {
  std::vector<model::Table> tables = stores::list_tables(transaction, actor.environment, namespace_path);
  std::erase_if(tables, [&](const model::Table& table) { return !actor.may(Action::read_table, table); });
  return tables;
}

std::vector<model::Table> named_or_readable_tables(Transaction& transaction, const Actor& actor,
                                                   std::string_view dotted_name) {
  if (dotted_name.empty()) return readable_tables(transaction, actor, {});
  return {require_table(transaction, actor, dotted_name)};
}

void refuse_artifact(const model::Table& table) {
  if (!table.is_artifact()) return;
  throw Error(ErrorKind::invalid, std::format("{} is an artifact, which holds files and no rows.", table.name.dotted()),
              "See `lochan artifact --help`.");
}

void require_managed(const model::Table& table) {
  refuse_artifact(table);
  if (table.is_managed()) return;
  throw Error(ErrorKind::invalid, std::format("{} is {}, and this is only for tables that Lochan stores.",
                                              table.name.dotted(), table.is_view() ? "a view" : "an external table"));
}

api::Table show_table(Transaction& transaction, const Actor& actor, const model::Table& table) {
  api::Table shown{summary(transaction, actor, table), table.snapshot_id, columns_of(table), table.layout};
  if (table.external_files) {
    shown.location_pattern = table.external_files->location_pattern;
    shown.format = table.external_files->format;
  }
  shown.state_message = state_message(table);
  add_references(transaction, actor, table, shown);
  add_policies(transaction, actor, table, shown);
  return shown;
}

std::vector<api::TableSummary> list_tables(Transaction& transaction, const Actor& actor,
                                           std::string_view namespace_path) {
  require_namespace(transaction, actor, namespace_path);
  std::vector<api::TableSummary> shown;
  for (const model::Table& table : readable_tables(transaction, actor, namespace_path))
    shown.push_back(summary(transaction, actor, table));
  return shown;
}

std::vector<api::BriefTable> list_all_tables(Transaction& transaction, const Actor& actor, bool with_columns) {
  std::vector<api::BriefTable> shown;
  for (const model::Table& table : readable_tables(transaction, actor, {})) {
    if (table.is_artifact()) continue;
    shown.push_back({table.name.namespace_path, table.name.name, table.kind, table.state, table.last_write_at});
    if (!with_columns) continue;
    std::vector<api::TypedColumn>& columns = shown.back().columns.emplace();
    for (const api::Column& column : columns_of(table)) columns.push_back({column.name, column.type});
  }
  return shown;
}

}  // namespace lochan::catalog
