#include "engine/session.h"

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/main/client_config.hpp>
#include <duckdb/main/query_result_stream.hpp>
#include <duckdb/main/valid_checker.hpp>
#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/parser/expression/conjunction_expression.hpp>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <duckdb/storage/buffer/buffer_pool.hpp>
#include <duckdb/storage/object_cache.hpp>
#include <format>
#include <limits>

#include "base/text.h"
#include "engine/duck/chunks.h"
#include "engine/duck/state.h"
#include "engine/hot/tier.h"
#include "engine/postgres/catalog/catalog.h"
#include "engine/scan/file_scan.h"
#include "engine/scan/lake_catalog.h"
#include "engine/sql/parse_tree.h"
#include "engine/sql/variation.h"
#include "engine/write/late_union.h"

namespace lochan::engine {
namespace {

// Large enough that the query's threads keep working while a row group is encoded.
constexpr idx_t stream_buffer_bytes = 16U << 20U;

class QueryRows final : public Chunks {
 public:
  QueryRows(SessionState& session, dd::unique_ptr<dd::SQLStatement> statement)
      : session_(session), submitted_(session.connection->Submit(std::move(statement))) {
    submitted_->ThrowIfError();
    names = spelled(submitted_->GetNames());
    types = submitted_->GetTypes();
  }

  dd::unique_ptr<dd::DataChunk> next() override {
    session_.check_interrupt();
    if (!stream_) {
      submitted_->ThrowIfError();
      stream_.emplace(std::move(submitted_));
    }
    // Fetch would go on until its buffer is full, and so hold back the rows of a query that finds few.
    dd::unique_ptr<dd::DataChunk> chunk;
    while (!stream_->HasError() && !dd::IsObservable(stream_->TryFetch(chunk))) {
      if (stream_->ExecuteTask() == dd::QueryResultState::BLOCKED) stream_->WaitForTask();
    }
    if (stream_->HasError()) stream_->GetErrorObject().Throw();
    return chunk && chunk->size() > 0 ? std::move(chunk) : nullptr;
  }

 private:
  SessionState& session_;
  dd::unique_ptr<dd::QueryResult> submitted_;
  std::optional<dd::QueryResultStream<>> stream_;
};

// SELECT <selected> FROM (<sql>) WHERE <condition>, built as a tree so that the user's text is never spliced.
dd::unique_ptr<dd::SelectStatement> around(SessionState& session, std::string_view sql,
                                           dd::unique_ptr<dd::ParsedExpression> selected,
                                           dd::unique_ptr<dd::ParsedExpression> condition = nullptr) {
  auto node = dd::make_uniq<dd::SelectNode>();
  node->select_list.push_back(std::move(selected));
  node->from_table = dd::make_uniq<dd::SubqueryRef>(parse_watched_query(session, sql));
  node->where_clause = std::move(condition);
  auto statement = dd::make_uniq<dd::SelectStatement>();
  statement->node = std::move(node);
  statement->query = sql;
  return statement;
}

void set_threads(const EngineState& engine, int count) {
  auto& scheduler = dd::TaskScheduler::GetScheduler(*engine.database->instance);
  if (std::cmp_equal(scheduler.NumberOfThreads(), count)) return;
  scheduler.SetThreads(count, 1);
  // These read ahead and write behind, which takes memory too.
  const dd::DBConfig& config = engine.database->instance->config;
  scheduler.SetAsyncThreads(count == 1 ? 0 : config.options.async_threads);
  scheduler.RelaunchThreads();
}

// DuckDB's eviction queues keep an entry for each freed buffer, and are only thinned once they hold 32,768. A purge
// drops such entries up to the first live buffer, and between sessions there is none.
void forget_freed_buffers(const EngineState& engine) {
  struct OpenPool : dd::BufferPool {
    using BufferPool::PurgeAgedBlocks;
  };
  (engine.database->instance->GetBufferPool().*&OpenPool::PurgeAgedBlocks)(std::numeric_limits<std::uint32_t>::max());
}

// DuckDB's messages quote its own settings and commands, which our users cannot reach.
Error user_error(const dd::ErrorData& error, const Limits& limits) {
  const std::string& text = error.RawMessage();
  if (text.starts_with("Max expression depth"))
    return {ErrorKind::invalid, "The statement nests deeper than 1,000 levels.", "Write a part of it into a table."};
  switch (error.Type()) {
    case dd::ExceptionType::OUT_OF_MEMORY:
      return {ErrorKind::out_of_memory,
              std::format("The query needs more than its limits of {} of memory and {} of spilled data.",
                          dd::StringUtil::BytesToHumanReadableString(limits.memory_bytes, 1000),
                          dd::StringUtil::BytesToHumanReadableString(limits.spill_bytes, 1000)),
              "Make it smaller, or raise LOCHAN_QUERY_LIMITS__MEMORY_LIMIT or …__MAX_TEMP_DIRECTORY_SIZE."};
    case dd::ExceptionType::IO:
      return {ErrorKind::storage, text};
    case dd::ExceptionType::INTERNAL:
    case dd::ExceptionType::FATAL:
      return {ErrorKind::internal, "The SQL engine failed: " + text.substr(0, text.find('\n'))};
    default:
      return {ErrorKind::invalid, error.Message()};
  }
}

}  // namespace

std::unique_ptr<Chunks> start_query(SessionState& session, dd::unique_ptr<dd::SQLStatement> statement) {
  session.end_query();
  session.check_interrupt();
  session.is_explaining = statement->type == dd::StatementType::EXPLAIN_STATEMENT;
  return std::make_unique<QueryRows>(session, std::move(statement));
}

SessionState::SessionState(EngineState& engine_state) : engine(engine_state) {
  if (dd::ValidChecker::IsInvalidated(*engine.database->instance)) engine.open();
  set_threads(engine, engine.limits.threads);
  forget_freed_buffers(engine);
  connection = std::make_unique<dd::Connection>(*engine.database);
  namespaces = std::make_unique<Namespaces>(context());
  dd::ClientConfig& config = dd::ClientConfig::GetConfig(context());
  config.max_streaming_buffer_size = std::min<idx_t>(stream_buffer_bytes, engine.limits.memory_bytes / 16);
  config.enable_progress_bar = true;
  config.print_progress_bar = false;
  engine.session = this;
}

SessionState::~SessionState() {
  // Other threads may still work on a query that was only bound, and they reach the connection through this object.
  try {
    connection->Interrupt();
    end_query();
    // DuckDB keeps the footer of every file that it has read until memory runs out, also of those long deleted.
    constexpr std::size_t cached_footers_max = 2048;
    dd::ObjectCache& footers = dd::ObjectCache::GetObjectCache(context());
    while (footers.GetEntryCount() > cached_footers_max && footers.EvictToReduceMemory(1) > 0) {
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its tasks end before anything can throw.
  }
  connection.reset();
  tier_use.reset();
  if (engine.tier) engine.tier->filler.add(std::move(wishes));
  engine.session = nullptr;
  engine.files.forget_all();
}

void SessionState::check_interrupt() const {
  if (interrupted) throw Error(ErrorKind::cancelled, "The query was cancelled.");
}

void SessionState::end_query() const { context().CancelTransaction(); }

void SessionState::in_transaction(const std::function<void()>& action) const {
  if (context().transaction.HasActiveTransaction()) {
    action();
  } else {
    context().RunFunctionInTransaction(action);
  }
}

Error SessionState::current_failure() {
  try {
    check_interrupt();
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& exception) {
    if (parked_failure) return *std::exchange(parked_failure, std::nullopt);
    return user_error(dd::ErrorData(exception), engine.limits);
  }
}

Session::Session(Engine& engine) : state_(std::make_unique<SessionState>(*engine.state_)) {}
Session::~Session() = default;

void Session::provide(Relation relation) {
  state_->guard([&] { state_->namespaces->add(std::move(relation), false); });
}

void Session::provide_listing(const std::vector<std::string>& namespaces, std::vector<Relation> relations) {
  state_->guard([&] {
    state_->context().RunFunctionInTransaction([&] {
      pg::Client& client = pg::Client::of(state_->context());
      if (client.is_present) client.catalog = std::make_shared<pg::Catalog>(state_->context(), namespaces, relations);
      for (const std::string& path : namespaces) state_->namespaces->ensure(path);
      for (Relation& relation : relations) state_->namespaces->add(std::move(relation), true);
    });
  });
}

std::unique_ptr<Rows> Session::query(std::string_view sql) {
  return state_->guard([&] {
    ParsedStatement parsed = parse_statement(sql);
    state_->note_variation(variation_in(parsed.facts));
    return start_query(*state_, std::move(parsed.statement));
  });
}

const std::string& Session::variation() const { return state_->variation.construct; }

std::string is_restated(const Watermark& watermark, const dd::LogicalType& type) {
  const auto compared = [&](const char* how, const std::string& bound) {
    return std::format("{} {} CAST({} AS {})", sql_identifier(watermark.column), how, sql_literal(bound),
                       type.ToString());
  };
  const std::string from = compared(">=", watermark.restated_from);
  return watermark.restated_to.empty() ? from : std::format("({} AND {})", from, compared("<", watermark.restated_to));
}

dd::unique_ptr<dd::SelectStatement> rows_above(SessionState& session, std::string_view sql, const Watermark& watermark,
                                               std::string& bound) {
  const auto highest =
      start_query(session, parse_query(std::format("SELECT max({}), count(*) FROM {}", sql_identifier(watermark.column),
                                                   watermark.table.sql())));
  const auto row = highest->next();
  const dd::Value value = row->GetValue(0, 0);
  auto column = dd::make_uniq<dd::ColumnRefExpression>(dd::Identifier(watermark.column));
  dd::unique_ptr<dd::ParsedExpression> condition;
  if (!value.IsNull()) {
    bound = iceberg::type_name(highest->fields().front().type) + ':' + value.ToString();
    condition = dd::make_uniq<dd::ComparisonExpression>(dd::ExpressionType::COMPARE_GREATERTHAN, std::move(column),
                                                        dd::ConstantExpression::FromValue(value));
  } else if (row->GetValue(1, 0).GetValue<int64_t>() > 0) {
    // The table holds only rows with no watermark, which must not come again.
    condition = dd::make_uniq<dd::OperatorExpression>(dd::ExpressionType::OPERATOR_IS_NOT_NULL, std::move(column));
  }
  if (condition && !watermark.restated_from.empty()) {
    condition = dd::make_uniq<dd::ConjunctionExpression>(
        dd::ExpressionType::CONJUNCTION_OR, std::move(condition),
        std::move(sql_parser().ParseExpressionList(is_restated(watermark, value.type())).front()));
  }
  return with_late_rows(session, around(session, sql, dd::make_uniq<dd::StarExpression>(), std::move(condition)));
}

std::unique_ptr<Rows> Session::query_above(std::string_view sql, const Watermark& watermark, std::string& bound) {
  return state_->guard([&] { return start_query(*state_, rows_above(*state_, sql, watermark, bound)); });
}

std::int64_t Session::count(std::string_view sql) {
  return state_->guard([&] {
    auto counter =
        dd::make_uniq<dd::FunctionExpression>("count_star", dd::vector<dd::unique_ptr<dd::ParsedExpression>>());
    return start_query(*state_, around(*state_, sql, std::move(counter)))->next()->GetValue(0, 0).GetValue<int64_t>();
  });
}

void Session::forget_variation() { state_->variation = {}; }

std::map<std::int64_t, std::int64_t> Session::count_by_snapshot(const TableName& table, std::string_view condition) {
  return state_->guard([&] {
    auto query = parse_query(std::format("SELECT 0, count(*) FROM {} GROUP BY 1", table.sql()));
    auto& select = query->node->Cast<dd::SelectNode>();
    if (!condition.empty()) select.where_clause = parse_expression(condition);
    // Under a policy, the column has a name that only a parse tree can hold.
    select.select_list.front() = dd::make_uniq<dd::ColumnRefExpression>(
        state_->namespaces->table(table).GetVirtualColumns().at(snapshot_column_id).name);
    std::map<std::int64_t, std::int64_t> counts;
    const auto rows = start_query(*state_, std::move(query));
    while (const auto chunk = rows->next()) {
      for (idx_t row = 0; row < chunk->size(); ++row)
        counts[chunk->GetValue(0, row).GetValue<std::int64_t>()] = chunk->GetValue(1, row).GetValue<std::int64_t>();
    }
    return counts;
  });
}

void Session::warm_hot_tier() {
  state_->warms_tier = true;
  if (state_->engine.tier) state_->tier_use = state_->engine.tier->folder.note_query();
}

void Session::use_one_thread() { set_threads(state_->engine, 1); }

void Session::interrupt() {
  state_->interrupted = true;
  state_->connection->Interrupt();
}

std::optional<double> Session::progress() const {
  const double percent = state_->connection->GetQueryProgress();
  return percent < 0 ? std::nullopt : std::optional(percent / 100);
}

}  // namespace lochan::engine
