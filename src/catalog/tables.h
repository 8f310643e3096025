#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "catalog/environments.h"
#include "storage/store.h"

namespace lochan::catalog {

namespace table_state {
inline constexpr std::string_view published = "published";
inline constexpr std::string_view not_published = "not_published";  // Its first build failed a check.
inline constexpr std::string_view kept = "kept";                    // Published, though it failed a `keep` check.
}  // namespace table_state

// A table or view, with its row of the metastore.
struct Table {
  std::string id;
  TableName name;
  Json row;

  static Table of(Json row);
  [[nodiscard]] bool is_view() const { return text_of(row, "kind") == "VIEW"; }
  [[nodiscard]] bool is_managed() const { return text_of(row, "kind") == "TABLE"; }
  [[nodiscard]] bool is_artifact() const { return text_of(row, "kind") == "ARTIFACT"; }
  // A view that another engine keeps here, through the Iceberg REST catalog.
  [[nodiscard]] bool is_foreign_view() const { return is_view() && !field(row, "metadata_location").is_null(); }
  [[nodiscard]] const std::string& state() const { return text_of(row, "state"); }
  [[nodiscard]] access::Scope scope(const Actor& actor) const { return actor.table_scope(name, id); }
  [[nodiscard]] bool allows(const Actor& actor, access::Action action) const {
    return actor.caller.may(action, scope(actor));
  }

  // [{name, type, nullable, description, description_source}]
  [[nodiscard]] Json columns() const;
  // Its name as the table spells it. The error lists the columns.
  [[nodiscard]] std::string require_column(std::string_view column, ErrorKind if_missing) const;
};

std::optional<Table> find_table(Transaction& transaction, const Environment& environment, std::string_view dotted_name);

Table table_by_id(Transaction& transaction, const std::string& id);

// Of the table that has this name, or of the name alone.
access::Scope scope_of_name(Transaction& transaction, const Actor& actor, const TableName& name);

// For an action that the actor lacks on a table's name: `denied` if they could read such a table, and otherwise the
// error for a missing one.
Error table_refusal(Transaction& transaction, const Actor& actor, access::Action action, const TableName& name);

// For a table that is missing or hidden, with a suggestion from those that the actor may read.
Error table_not_found(Transaction& transaction, const Actor& actor, std::string_view dotted_name);

// A table that the actor may not read answers as a missing one.
Table require_table(Transaction& transaction, const Actor& actor, std::string_view dotted_name);

// Those that the actor may read, in one namespace or, if the path is empty, in all.
std::vector<Table> readable_tables(Transaction& transaction, const Actor& actor, std::string_view namespace_path);

// Throws `invalid` for a view or an external table.
void require_managed(const Table& table);

// Throws `invalid` for an artifact.
void refuse_artifact(const Table& table);

Json show_table(Transaction& transaction, const Actor& actor, const Table& table);
Json list_tables(Transaction& transaction, const Actor& actor, std::string_view namespace_path);

}  // namespace lochan::catalog
