#include "worker/queries/run_postgres.h"

#include <ranges>

#include "base/text.h"
#include "dialect/types.h"
#include "engine/postgres_dialect.h"
#include "worker/queries/inputs.h"
#include "worker/queries/row_offers.h"
#include "worker/queries/run_read.h"
#include "worker/queries/run_statement.h"

namespace lochan::worker {
namespace {

std::vector<work::PresentTable> look_for(Job& job, const Texts& tables) {
  return tables.empty() ? std::vector<work::PresentTable>() : job.resolve({.looked_for = tables}).present;
}

Texts namespaces_holding(Job& job, const model::PostgresClient& client, const Texts& names) {
  const bool has_choice =
      client.search_path.size() - std::ranges::count(client.search_path, model::temporary_schema) > 1;
  Texts candidates;
  for (const std::string& name : has_choice ? names : Texts()) {
    for (const std::string& path : client.search_path) candidates.push_back(path + '.' + name);
  }
  Texts present;
  for (const work::PresentTable& table : look_for(job, candidates)) present.push_back(table.name.dotted());
  Texts found;
  for (const std::string& name : names) {
    const auto first_with = [&](const auto& spelling) {
      return std::ranges::find_if(client.search_path, [&](const std::string& path) {
        return path == model::temporary_schema ? std::ranges::contains(client.temporary_tables, name)
                                               : std::ranges::contains(present, spelling(path + '.' + name), spelling);
      });
    };
    auto first = first_with([](const std::string& text) { return text; });
    if (first == client.search_path.end()) first = first_with([](const std::string& text) { return to_lower(text); });
    found.push_back(first == client.search_path.end() ? "" : *first);
  }
  return found;
}

engine::TableLookups lookups_of(Job& job, const model::PostgresClient& client) {
  const auto columns_of = [&job](const Texts& tables) {
    std::map<std::string, Texts> columns;
    for (const work::PresentTable& table : look_for(job, tables)) columns[table.name.key()] = table.columns;
    return columns;
  };
  return {.namespaces_of = [&job, &client](const Texts& names) { return namespaces_holding(job, client, names); },
          .columns_of = columns_of,
          .open = [&job](const Texts& tables) { Inputs(job, {.tables = tables}).open(tables); }};
}

// For PostgreSQL, "M" is another table than m, which such a statement would leave alone.
void check_target_spelling(Job& job, const std::string& sql, const engine::WriteFacts& write) {
  using enum engine::WriteFacts::Verb;
  const bool drops = write.verb == drop_table || write.verb == drop_view;
  const bool may_mistake = drops || write.is_conditional || write.may_replace || write.verb == alter_column;
  if (write.target.name.empty() || !may_mistake) return;
  for (const work::PresentTable& table : look_for(job, {write.target.dotted()})) {
    check_spelling(write.target.dotted(), table.name.dotted());
    if (write.verb != alter_column) continue;
    const iceberg::Alteration alteration = job.session().alteration(sql);
    for (const std::string& column : alteration.is_conditional ? table.columns : Texts())
      check_spelling(alteration.path.front(), column);
  }
}

struct Translated {
  Translated(Job& job, const std::string& given, const model::PostgresClient& client)
      : sql(engine::from_postgres(job.session(), given, client, lookups_of(job, client))),
        facts(client.may_write ? engine::analyze_any(sql) : engine::analyze(sql)) {}

  std::string sql;
  engine::StatementFacts facts;
};

// For a change, the columns are those that it writes.
model::ReadOutcome bind_for_postgres(Job& job, const std::string& given_sql, const model::PostgresClient& client) {
  const auto [sql, facts] = Translated(job, given_sql, client);
  model::ReadOutcome outcome;
  std::unique_ptr<engine::Rows> rows;
  if (facts.write) {
    rows = bind_statement(job, sql, facts, *facts.write);
  } else {
    Inputs inputs(job, {.tables = facts.tables, .lists_catalog = facts.lists_catalog});
    inputs.open(facts.tables);
    outcome = {inputs.opened()};
    rows = job.session().query(sql);
  }
  if (rows) outcome.columns = engine::postgres_columns(*rows);
  outcome.parameter_oids = engine::inferred_parameter_types(job.session());
  return outcome;
}

// A parameter has the type of its first use in all the others too, so the columns are known only at a second look.
model::ReadOutcome describe_for_postgres(Job& job, const std::string& given_sql, model::PostgresClient client) {
  model::ReadOutcome outcome = bind_for_postgres(job, given_sql, client);
  const bool has_untyped = std::ranges::contains(client.parameters, 0, &model::PostgresParameter::oid);
  std::vector<std::int64_t> oids;
  for (auto&& [parameter, inferred] : std::views::zip(client.parameters, outcome.parameter_oids)) {
    if (parameter.oid == 0) parameter.oid = inferred != 0 ? inferred : std::to_underlying(dialect::Oid::text);
    oids.push_back(parameter.oid);
  }
  if (has_untyped && !client.may_write) outcome = bind_for_postgres(job, given_sql, client);
  outcome.parameter_oids = std::move(oids);
  return outcome;
}

}  // namespace

void run_for_postgres(Job& job, const std::string& given_sql, const model::PostgresClient& client,
                      const std::string& encoded_uri) {
  if (client.only_describes) {
    job.finish({.outcome = describe_for_postgres(job, given_sql, client)});
    return;
  }
  const auto [sql, facts] = Translated(job, given_sql, client);
  if (facts.write && engine::speaks_postgres(job.session())) check_target_spelling(job, sql, *facts.write);
  if (facts.write) return run_statement(job, sql, facts, *facts.write);
  Inputs inputs(job, {.tables = facts.tables, .lists_catalog = facts.lists_catalog});
  inputs.open(facts.tables);
  model::ReadOutcome outcome{inputs.opened()};
  outcome.encoded_bytes = static_cast<std::int64_t>(job.deliver(encoded_uri, [&](const std::string& uri) {
    const auto rows = start_read(job, sql, facts, engine::result_scope(client));
    outcome.columns = engine::postgres_columns(*rows);
    RowOffers offers(job, encoded_uri, outcome);
    outcome.row_count = engine::write_postgres_rows(job.session(), *rows, uri, result_limits(job),
                                                    std::bind_front(&RowOffers::note, &offers));
  }));
  outcome.changed_settings = engine::changed_settings(job.session());
  job.finish({.outcome = std::move(outcome)});
}

}  // namespace lochan::worker
