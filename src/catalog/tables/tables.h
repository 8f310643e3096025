#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "access/actor.h"
#include "metastore/stores/catalog/tables.h"
#include "protocol/api/tables.h"

namespace lochan::catalog {

// With no check of rights.
inline std::optional<model::Table> find_table(Transaction& transaction, const model::Environment& environment,
                                              std::string_view dotted_name) {
  return stores::find_table(transaction, environment, dotted_name);
}

// Whether the view's SQL was written from rows that the actor may not see whole.
bool holds_hidden_values(Transaction& transaction, const Actor& actor, const model::Table& view);

std::vector<api::Column> columns_of(const model::Table& table);
// Its name as the table spells it. The error lists the columns.
std::string require_column(const model::Table& table, std::string_view column, ErrorKind if_missing);

// Of the table that has this name, or of the name alone.
access::Scope scope_of_name(Transaction& transaction, const Actor& actor, const TableName& name);
// For an action that the actor lacks on a table's name: `denied` if they could read such a table, and otherwise the
// error for a missing one.
Error table_refusal(Transaction& transaction, const Actor& actor, Action action, const TableName& name);
// For a table that is missing or hidden, with a suggestion from those that the actor may read.
Error table_not_found(Transaction& transaction, const Actor& actor, std::string_view dotted_name);

// A table that the actor may not read answers as a missing one. With a view, it is found as it was then.
model::Table require_table(Transaction& transaction, const Actor& actor, std::string_view dotted_name,
                           const std::optional<model::CatalogView>& view = {});
// Those that the actor may read, in one namespace or, if the path is empty, in all.
std::vector<model::Table> readable_tables(Transaction& transaction, const Actor& actor,
                                          std::string_view namespace_path);

// The one of that name or, if it is empty, all that the actor may read.
std::vector<model::Table> named_or_readable_tables(Transaction& transaction, const Actor& actor,
                                                   std::string_view dotted_name);

// Throws `invalid` for a view or an external table.
void require_managed(const model::Table& table);
// Throws `invalid` for an artifact.
void refuse_artifact(const model::Table& table);

api::Table show_table(Transaction& transaction, const Actor& actor, const model::Table& table);
std::vector<api::TableSummary> list_tables(Transaction& transaction, const Actor& actor,
                                           std::string_view namespace_path);
std::vector<api::BriefTable> list_all_tables(Transaction& transaction, const Actor& actor, bool with_columns);

}  // namespace lochan::catalog
