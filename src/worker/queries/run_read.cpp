// Queries that end in a result, or in a few numbers.
#include "worker/queries/run_read.h"

#include "engine/column_lineage.h"
#include "engine/repeated_query.h"
#include "engine/results.h"
#include "worker/queries/inputs.h"
#include "worker/queries/queries.h"
#include "worker/queries/row_offers.h"
#include "worker/queries/run_postgres.h"
#include "worker/queries/run_statement.h"

namespace lochan::worker {
namespace {

using StartQuery = std::function<std::unique_ptr<engine::Rows>()>;

std::int64_t deliver_result(Job& job, const std::string& uri, const std::function<void(const std::string&)>& write) {
  return static_cast<std::int64_t>(job.deliver(uri, write));
}

std::int64_t encode_stored(Job& job, const work::EncodeResult& order) {
  return deliver_result(job, order.encoded_uri, [&](const std::string& uri) {
    engine::encode_result(job.session(), job.local_copy(order.stored_uri), order.result, uri);
  });
}

void stream_rows(Job& job, const work::ReadQuery& order, const model::ResultRequest& request, const StartQuery& start,
                 model::ReadOutcome& outcome) {
  engine::StreamedResult result{.request = request, .limits = result_limits(job), .is_preview = order.preview};
  const auto write = [&](const std::string& stored_uri) {
    result.stored_uri = stored_uri;
    outcome.encoded_bytes = deliver_result(job, order.encoded_uri, [&](const std::string& uri) {
      RowOffers offers(job, order.encoded_uri, outcome);
      result.encoded_uri = uri;
      result.on_written = std::bind_front(&RowOffers::note, &offers);
      outcome.row_count = engine::stream_result(job.session(), *start(), result);
    });
  };
  if (order.arrow_only && !result.limits.rows_max && !result.limits.bytes_max) {
    write({});
  } else {
    outcome.stored_bytes = deliver_result(job, order.stored_uri, write);
  }
  if (outcome.row_count) return;
  outcome.stored_bytes.reset();
  job.resources.store.discard(order.stored_uri);
}

void store_rows(Job& job, const work::ReadQuery& order, const StartQuery& start, model::ReadOutcome& outcome) {
  outcome.stored_bytes = deliver_result(job, order.stored_uri, [&](const std::string& uri) {
    outcome.row_count = engine::store_result(job.session(), *start(), uri, result_limits(job));
  });
}

void write_result(Job& job, const work::ReadQuery& order, const StartQuery& start, model::ReadOutcome& outcome) {
  // A client may hold the first rows of an earlier try, and must not find another's under the same name.
  if (!order.result || job.has_offered_rows()) {
    store_rows(job, order, start, outcome);
  } else if (order.result->format == model::ResultFormat::parquet) {
    store_rows(job, order, start, outcome);
    outcome.encoded_bytes = encode_stored(job, {*order.result, order.stored_uri, order.encoded_uri});
  } else {
    stream_rows(job, order, *order.result, start, outcome);
  }
}

}  // namespace

void run_read(Job& job, const work::ReadQuery& order) {
  if (order.postgres) return run_for_postgres(job, order.sql, *order.postgres, order.encoded_uri);
  const std::string sql = order.aliases.empty() ? order.sql : engine::with_tables_renamed(order.sql, order.aliases);
  const engine::StatementFacts facts = order.may_write ? engine::analyze_any(sql) : engine::analyze(sql);
  if (facts.write) return run_statement(job, sql, facts, *facts.write);
  Inputs inputs(job, {.tables = facts.tables, .lists_catalog = facts.lists_catalog});
  inputs.open(facts.tables);
  model::ReadOutcome outcome{inputs.opened()};
  write_result(job, order, [&] { return start_read(job, sql, facts, inputs.view().branch.text()); }, outcome);
  job.finish({.outcome = std::move(outcome)});
}

engine::ResultLimits result_limits(const Job& job) {
  const Settings& settings = job.resources.settings;
  return {.rows_max = settings.result_rows_max, .bytes_max = settings.result_bytes_max};
}

std::unique_ptr<engine::Rows> start_read(Job& job, const std::string& sql, const engine::StatementFacts& facts,
                                         std::string_view scope) {
  if (facts.is_explain || !job.resources.settings.keeps_hot_results) return job.session().query(sql);
  return engine::repeated_query(job.session(), sql, scope);
}

void run_encoding(Job& job, const work::EncodeResult& order) {
  job.finish({.outcome = model::ReadOutcome{.encoded_bytes = encode_stored(job, order)}});
}

void run_trace(Job& job, const work::TraceRows& order) {
  Texts tables = order.condition.empty() ? Texts() : engine::analyze("SELECT " + order.condition).tables;
  tables.push_back(order.table);
  Inputs inputs(job, {.tables = tables});
  inputs.open(tables);
  model::TraceOutcome outcome{inputs.opened()};
  for (const auto& [id, rows] : job.session().count_by_snapshot(TableName::parse(order.table), order.condition))
    outcome.snapshots.push_back({.snapshot_id = id, .rows = rows});
  job.finish({.outcome = std::move(outcome)});
}

void run_policy_check(Job& job, const work::CheckPolicy& order) {
  job.finish({.outcome = model::PolicyOutcome{job.session().check_policy(order)}});
}

}  // namespace lochan::worker
