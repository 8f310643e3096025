#pragma once

#include <functional>
#include <string>

#include "catalog/lake.h"

namespace lochan::catalog {

// What a piece of work may write, fixed when it is queued.
struct WriteTarget {
  TableName name;
  std::string written_by;  // The id of the query or task.
  bool creates_namespace = false;
  std::string repository;  // Of a task.
  Json project_docs;       // Of a task: {description, columns}.

  static WriteTarget from_json(const Json& json);
  [[nodiscard]] Json to_json() const;
};

// Throws unless the actor may write the table, or create it if there is none. Returns it if it exists.
std::optional<Table> check_writable(Transaction& transaction, const Actor& actor, const WriteTarget& target);

// Where a new table's files go.
std::string table_location(const Environment& environment, const TableName& name, const std::string& table_id);

// The one path by which tables and views change. `change` is one of
//   {table_id, requirements, updates, state, sources}, with requirements and updates as in the Iceberg REST spec, and
//   {view: {sql, columns, reads}, sources},
// where `sources` lists {id, snapshot_id} of the tables read. The new metadata is flushed first; then the pointer, the
// audit event, the lineage and whatever `also` does change in one transaction, or none of them does. Throws
// `commit_conflict` if someone else came first.
void commit(Lake& lake, const Actor& actor, const WriteTarget& target, const Json& change,
            const std::function<void(Transaction&)>& also);

// `columns` lists {name, type, nullable}.
Json create_empty_table(Lake& lake, const Actor& actor, const TableName& name, const Json& columns);

}  // namespace lochan::catalog
