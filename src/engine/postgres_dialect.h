// What a client of PostgreSQL's protocol needs of the engine.
#pragma once

#include "engine/results.h"
#include "model/postgres_client.h"

namespace lochan::engine {

// What a translation may ask about the lake.
struct TableLookups {
  // For each bare name of a table, the first namespace of the search path that has one, or an empty text.
  std::function<Texts(const Texts&)> namespaces_of;
  // The columns of those of these tables that exist, by their dotted names in lower case.
  std::function<std::map<std::string, Texts>(const Texts&)> columns_of;
  std::function<void(const Texts&)> open;  // Gives these tables to the session.
};

// Makes the session that client's, and returns the statement in the engine's SQL, with its parameters' values. Like any
// other, it is checked afterwards.
std::string from_postgres(Session& session, std::string_view sql, const model::PostgresClient& client,
                          const TableLookups& lookups);
bool speaks_postgres(Session& session);  // Of the statement that it translated.

// Clients with the same scope get the same rows from the same statement and snapshots.
std::string result_scope(const model::PostgresClient& client);

// Once the statement is bound, the type of each parameter that had none, or 0 if nothing told it.
std::vector<std::int64_t> inferred_parameter_types(Session& session);
std::vector<model::ChangedSetting> changed_settings(Session& session);

std::vector<model::PostgresColumn> postgres_columns(const Rows& rows);

// Writes a DataRow or CopyData message for each row, and returns their number.
std::int64_t write_postgres_rows(Session& session, Rows& rows, const std::string& uri, const ResultLimits& limits,
                                 const OnWritten& on_written);

}  // namespace lochan::engine
