// Turns a statement in PostgreSQL's SQL into the engine's. Whatever depends on types becomes a call such as
// pg('/', a, b), which the engine's binder settles by PostgreSQL's rules. So the text means the same in any session,
// and a view stores it: the names in these calls are a stored format.
#pragma once

#include <functional>

#include "model/postgres_client.h"

namespace lochan::dialect {

// The decimals of a stored numeric that names none.
inline constexpr int stored_places = 18;
// Begins the text that stands for a parameter while a statement is only described. Its number follows.
inline constexpr std::string_view parameter_mark = "\x01$";

struct FunctionFacts {
  bool reads_catalog = false;
  bool returns_set = false;
  std::vector<std::string> columns;  // Of a set, if they have names of their own.
};

// What binding a query has told of the texts that stand for its parameters.
struct ParameterTypes {
  std::vector<std::int64_t> oids;  // 0 for one that met nothing, or only another branch of a UNION or VALUES.
  bool has_late_moments = false;   // Such a branch is read as a date or time once the query runs.
};

// What the engine knows of names.
struct Vocabulary {
  std::function<const FunctionFacts*(const std::string&)> function;  // Null for one that is not PostgreSQL's.
  // Takes "pg_class" or "information_schema.tables". Absent for any other table.
  std::function<std::optional<Texts>(const std::string&)> catalog_columns;
  // The namespace of each of these bare names. It is asked only if the search path has several.
  std::function<std::vector<std::string>(const std::vector<std::string>&)> namespaces_of;
  // The columns of those of these tables that exist, by their dotted names in lower case.
  std::function<std::map<std::string, Texts>(const Texts&)> columns_of;
  std::function<ParameterTypes(const std::string& query, std::size_t parameter_count)> bind;
};

std::string translate(std::string_view sql, const model::PostgresClient& client, const Vocabulary& vocabulary);
// For a statement that is in the engine's SQL already.
std::string with_parameters(std::string_view sql, const model::PostgresClient& client);
bool names_catalog(std::string_view sql);

}  // namespace lochan::dialect
