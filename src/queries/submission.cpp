#include "queries/submission.h"

#include <format>

#include "base/text.h"
#include "catalog/commit/commits.h"
#include "catalog/lifecycle/retention.h"
#include "catalog/tables/external.h"
#include "metastore/stores/queries/queries.h"
#include "queries/results.h"

namespace lochan::queries {
namespace {

using model::QueryKind;
using model::WriteMode;

QueryKind kind_of(const Actor& actor, const model::QueryRequest& request) {
  return std::visit(
      Overloaded{[](const model::SqlQuery& query) { return query.target ? QueryKind::write : QueryKind::read; },
                 [](const model::EncodeQuery&) { return QueryKind::encode; },
                 [](const model::TraceQuery&) { return QueryKind::trace; },
                 [](const model::LoadQuery&) { return QueryKind::load; },
                 [](const model::PolicyDraft&) { return QueryKind::policy; },
                 [](const model::ExternalQuery&) { return QueryKind::external; },
                 [](const model::IngestQuery&) { return QueryKind::ingest; },
                 [](const model::DiffQuery&) { return QueryKind::diff; },
                 [](const model::CaptureQuery&) { return QueryKind::ingest; },
                 [&](const model::MaintenanceQuery&) {
                   return actor.is_automatic ? QueryKind::care : QueryKind::maintenance;
                 }},
      request);
}

// The steps that only serve another request are brief, and are not held behind their principal's own queries.
queue::Placing placing_of(QueryKind kind) {
  if (kind == QueryKind::ingest || kind == QueryKind::maintenance || kind == QueryKind::care) return {};
  return {.lane = model::Lane::interactive, .is_limited = kind != QueryKind::encode && kind != QueryKind::policy};
}

std::optional<std::int64_t> expiry_days_of(const model::QueryRequest& request) {
  const auto* query = std::get_if<model::SqlQuery>(&request);
  return query != nullptr ? query->target.and_then(&model::SqlTarget::expire_after_days) : std::nullopt;
}

model::SqlTarget checked_target(const api::QueryTarget& target) {
  const auto mode = parse_enum<WriteMode>(to_string(target.mode));
  if (!target.incremental_key.empty() && mode != WriteMode::append)
    throw Error(ErrorKind::invalid, "An incremental key needs the mode append.");
  if (target.evolve_schema && mode != WriteMode::append && mode != WriteMode::replace)
    throw Error(ErrorKind::invalid, "Evolving the schema needs the mode replace or append.");
  if (target.expire_after_days && mode != WriteMode::create)
    throw Error(ErrorKind::invalid, "An expiry needs the mode create.", "Set it later with `lochan table retention`.");
  return {.table = target.table,
          .mode = mode,
          .incremental_key = target.incremental_key,
          .evolve_schema = target.evolve_schema,
          .expire_after_days = target.expire_after_days};
}

void check_length(std::int64_t bytes_max, const std::string& sql) {
  if (std::ssize(sql) <= bytes_max) return;
  throw Error(ErrorKind::invalid, std::format("The statement is longer than {}.", counted(bytes_max, "character")),
              "Shorten it, or raise LOCHAN_QUERY_LIMITS__MAX_STATEMENT_CHARS.");
}

QueryId submit_statement(Transaction& transaction, const Actor& actor, const Settings& settings, model::SqlQuery query,
                         model::WorkContext context) {
  check_length(settings.statement_bytes_max, query.sql);
  if (query.result) check_result_request(*query.result);
  return submit(transaction, actor, std::move(query), std::move(context));
}

}  // namespace

QueryId submit(Transaction& transaction, const Actor& actor, model::QueryRequest request, model::WorkContext context,
               const std::optional<queue::Placing>& placing, QueryId id) {
  const QueryKind kind = kind_of(actor, request);
  if (auto table = target_of(request)) {
    context.target = model::WriteTarget{.name = std::move(*table),
                                        .written_by = WorkId(id),
                                        .retention = catalog::retention_at_creation(actor, expiry_days_of(request)),
                                        .is_maintenance = std::holds_alternative<model::MaintenanceQuery>(request)};
  }
  model::QueryHeader header{.id = id, .environment_id = actor.environment.id, .kind = kind, .created_at = now()};
  header.principal_id = actor.caller.id;
  header.task_token_id = actor.caller.task_token_id();
  stores::insert(transaction, model::Query{.header = std::move(header), .request = std::move(request)});
  queue::enqueue(transaction, actor, model::WorkKind::query, WorkId(id), std::move(context),
                 placing.value_or(placing_of(kind)));
  return id;
}

QueryId submit_sql(Transaction& transaction, const Actor& actor, const Settings& settings,
                   const api::SubmitQuery& request) {
  model::SqlQuery query{.sql = request.sql};
  if (request.target) {
    query.target = checked_target(*request.target);
  } else {
    query.arrow_only = request.arrow_only;
    query.preview = request.preview;
    query.result = request.arrow_only ? model::ResultRequest() : request.result;
  }
  return submit_statement(transaction, actor, settings, std::move(query), {.names_target = !request.target});
}

QueryId submit_read(Transaction& transaction, const Actor& actor, const Settings& settings, const std::string& sql,
                    const std::optional<model::ResultRequest>& result, model::WorkContext context) {
  return submit_statement(transaction, actor, settings, {.sql = sql, .result = result}, std::move(context));
}

// The client's parameters are part of the work, and so are not kept after it.
void submit_for_postgres(Transaction& transaction, const Actor& actor, const Settings& settings, const std::string& sql,
                         const model::PostgresClient& client, const QueryId& id) {
  check_length(settings.postgres_statement_bytes_max, sql);
  submit(transaction, actor, model::SqlQuery{.sql = sql, .is_for_postgres = true},
         {.names_target = client.may_write, .postgres = client}, {}, id);
}

QueryId submit_trace(Transaction& transaction, const Actor& actor, const Settings& settings, const std::string& table,
                     const std::string& condition) {
  check_length(settings.statement_bytes_max, condition);
  const std::string audited =
      std::format("SELECT count(*) FROM {}{}{}", table, condition.empty() ? "" : " WHERE ", condition);
  return submit(transaction, actor, model::TraceQuery{.sql = audited, .table = table, .condition = condition});
}

QueryId submit_policy_check(Transaction& transaction, const Actor& actor, const Settings& settings,
                            const model::PolicyDraft& draft) {
  check_length(settings.statement_bytes_max, draft.expression);
  return submit(transaction, actor, draft);
}

QueryId submit_external(Transaction& transaction, const Actor& actor, const TableName& name,
                        const api::CreateExternalTable& request) {
  model::ExternalFiles files = catalog::external_files(actor.environment, request);
  if (catalog::check_writable(transaction, actor, {.name = name}))
    throw Error(ErrorKind::already_exists, std::format("The table '{}' already exists.", name.dotted()));
  catalog::require_unclaimed_folder(transaction, actor.environment, files.folder);
  return submit(transaction, actor, model::ExternalQuery{.target = {name}, .files = std::move(files)});
}

void check_load(Transaction& transaction, const Actor& actor, const model::LoadTarget& target) {
  const std::string name = target.table.dotted();
  const bool must_create = target.mode == WriteMode::create;
  const bool exists = catalog::check_writable(transaction, actor, {.name = target.table}).has_value();
  if (exists && target.mode == WriteMode::merge) catalog::require_table(transaction, actor, name);
  if (exists && must_create) {
    throw Error(ErrorKind::already_exists, std::format("The table '{}' already exists.", name),
                "Add to it with --mode append, or replace its rows with --mode replace.");
  }
  if (!exists && !must_create && !target.create_missing) throw catalog::table_not_found(transaction, actor, name);
}

}  // namespace lochan::queries
