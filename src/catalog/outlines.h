// An outline tells what an asset or view reads, column by column:
//   {reads: [table], uses, chooses_by, columns: [{name, type, from, is_opaque}]}
// `uses`, `chooses_by` and `from` list {table, column}: all that it needs, what decides its rows, and what a column is
// made of. Its `columns` are null if the query could not be bound. It is kept by name, since an asset has one before
// its table.
#pragma once

#include "catalog/tables.h"

namespace lochan::catalog {

// `repository` is empty for a view that no project builds.
void record_outline(Transaction& transaction, const Environment& environment, const std::string& table,
                    const std::string& repository, const Json& outline);

void move_outline(Transaction& transaction, const Environment& environment, const TableName& from, const TableName& to);

// [{table_key, table_name, repository, outline}] of the deployed assets, of those that a build left, and of all views.
Json current_outlines(Transaction& transaction, const Environment& environment);

// What is built from a table, or from one column of it: {table, column, dependents, hidden}.
Json impact_of(Transaction& transaction, const Actor& actor, const std::string& subject);

}  // namespace lochan::catalog
