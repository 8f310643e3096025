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
std::string in_own_dialect(std::string_view sql, const model::PostgresClient& client, const TableLookups& lookups) {
  std::string text = dialect::with_parameters(sql, client);
  if (client.search_path.empty() || client.may_write) return text;
  Texts bare = analyze(text).tables;
  std::erase_if(bare, [](const std::string& table) { return table.contains('.'); });
  if (bare.empty()) return text;
  std::map<std::string, TableName> names;
  for (const auto& [name, path] : std::views::zip(bare, lookups.namespaces_of(bare)))
    names[to_lower(name)] = {.namespace_path = path.empty() ? client.search_path.front() : path, .name = name};
  return with_tables_renamed(text, names);
}

std::optional<Texts> catalog_columns(const std::string& name) {
  const pg::CatalogTable* table = pg::find_catalog_table(name);
  if (table == nullptr) return std::nullopt;
  return table->columns | std::views::transform(&pg::CatalogColumn::name) | std::ranges::to<std::vector>();
}

}  // namespace

std::string from_postgres(Session& session, std::string_view sql, const model::PostgresClient& given,
                          const TableLookups& lookups) {
  pg::Client& client = pg::Client::of(session.state().context());
  client.given = given;
  client.formats = dialect::formats_of(given);
  client.is_present = true;
  client.parameter_oids.assign(given.parameters.size(), 0);
  // A driver's own queries of the catalogs are PostgreSQL's under either dialect.
  client.assigns_as_postgres =
      dialect::speaks_postgres(given) || !given.upload_uri.empty() || dialect::names_catalog(sql);
  if (!client.assigns_as_postgres) return in_own_dialect(sql, given, lookups);
  const auto bind = [&](const std::string& query, std::size_t parameter_count) {
    lookups.open(analyze(query).tables);
    client.given.only_describes = true;
    auto earlier = std::exchange(client.parameter_oids, std::vector<std::int64_t>(parameter_count));
    session.query(query);
    client.given.only_describes = given.only_describes;
    return dialect::ParameterTypes{std::exchange(client.parameter_oids, std::move(earlier)), client.has_late_moments};
  };
  return dialect::translate(sql, given,
                            {pg::find_function, catalog_columns, lookups.namespaces_of, lookups.columns_of, bind});
}

bool speaks_postgres(Session& session) { return pg::Client::of(session.state().context()).assigns_as_postgres; }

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
