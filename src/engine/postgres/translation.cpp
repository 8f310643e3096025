#include "dialect/translation.h"

#include "base/text.h"
#include "dialect/settings.h"
#include "engine/column_lineage.h"
#include "engine/postgres/catalog/tables.h"
#include "engine/postgres/functions/table.h"
#include "engine/postgres_dialect.h"
#include "engine/statement.h"

namespace lochan::engine {
namespace {

// A query's bare table names follow the search path here too.
std::string in_own_dialect(std::string_view sql, const model::PostgresClient& client,
                           const NamespacesOf& namespaces_of) {
  std::string text = dialect::with_parameters(sql, client);
  if (client.search_path.empty() || client.may_write) return text;
  Texts bare = analyze(text).tables;
  std::erase_if(bare, [](const std::string& table) { return table.contains('.'); });
  if (bare.empty()) return text;
  std::map<std::string, TableName> names;
  for (const auto& [name, path] : std::views::zip(bare, namespaces_of(bare)))
    names[to_lower(name)] = {.namespace_path = path.empty() ? client.search_path.front() : path, .name = name};
  return with_tables_renamed(text, names);
}

}  // namespace

std::string from_postgres(Session& session, std::string_view sql, const model::PostgresClient& given,
                          const NamespacesOf& namespaces_of) {
  pg::Client& client = pg::Client::of(session.state().context());
  client.given = given;
  client.formats = dialect::formats_of(given);
  client.is_present = true;
  client.parameter_oids.assign(given.parameters.size(), 0);
  // A driver's own queries of the catalogs are PostgreSQL's under either dialect.
  client.assigns_as_postgres =
      dialect::speaks_postgres(given) || !given.upload_uri.empty() || dialect::names_catalog(sql);
  if (!client.assigns_as_postgres) return in_own_dialect(sql, given, namespaces_of);
  const auto catalog_query = [](const std::string& name) {
    return pg::find_catalog_table(name) != nullptr ? std::optional(std::format("pg_catalog_table('{}')", name))
                                                   : std::nullopt;
  };
  return dialect::translate(sql, given, {pg::find_function, catalog_query, namespaces_of});
}

std::string result_scope(const model::PostgresClient& client) {
  const dialect::Formats formats = dialect::formats_of(client);
  return std::format("{} {} {} {} {}", client.database, formats.zone.name(), std::to_underlying(formats.date_order),
                     formats.has_iso_intervals, formats.extra_float_digits);
}

std::vector<std::int64_t> inferred_parameter_types(Session& session) {
  return pg::Client::of(session.state().context()).parameter_oids;
}

std::vector<model::ChangedSetting> changed_settings(Session& session) {
  pg::Client& client = pg::Client::of(session.state().context());
  const std::scoped_lock lock(client.mutex);
  return client.changed_settings;
}

}  // namespace lochan::engine
