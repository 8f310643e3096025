// The erased values are not known, so a record is spared only if it is known to be about other tables alone.
#include "pipelines/runs/erasure.h"

#include <algorithm>
#include <format>
#include <limits>
#include <ranges>

#include "base/invariant.h"
#include "base/text.h"
#include "catalog/tables/tables.h"
#include "metastore/stores/access/audit_events.h"
#include "metastore/stores/catalog/environments.h"
#include "metastore/stores/instance.h"
#include "metastore/stores/queries/history.h"
#include "metastore/stores/queries/queries.h"
#include "metastore/stores/queue/workers.h"
#include "metastore/stores/runs/checks.h"
#include "metastore/stores/runs/runs.h"
#include "metastore/stores/runs/tasks.h"
#include "pipelines/runs/quoted_values.h"
#include "pipelines/runs/task_tables.h"
#include "protocol/sql_shape.h"
#include "queue/leases.h"

namespace lochan::pipelines {
namespace {

// Each transaction is kept short, since writers take turns.
constexpr std::int64_t records_erased_at_once = 500;
constexpr const char* erased_log = "The log was removed when data was erased for good.\n";
constexpr const char* erased_bound = "(erased)";

// All that it is on record as having read or written.
Texts tables_of_query(const model::Query& query) {
  Texts tables = opened_by(query.outcome).lineage;
  if (const auto target = target_of(query.request)) tables.push_back(target->dotted());
  const auto* ingest = std::get_if<model::IngestOutcome>(&query.outcome);
  if (ingest == nullptr || !ingest->tables) return tables;
  for (const model::CopyReport& copied : *ingest->tables) tables.push_back(copied.table);
  return tables;
}

class HistoryEraser {
 public:
  HistoryEraser(catalog::Lake& lake, const LeaseId& lease) : metastore_(lake.metastore) {
    metastore_.read([&](Transaction& transaction) {
      const auto query = stores::find(transaction, QueryId(queue::leased_work(transaction, lease).id));
      const auto* request = query ? std::get_if<model::MaintenanceQuery>(&query->request) : nullptr;
      if (!query || request == nullptr || !request->maintenance.erases())
        throw Error(ErrorKind::denied, "This work is no erasure.");
      asked_at_ = query->header.created_at;
      environment_ = stores::environment_of(transaction, query->header.environment_id);
      lake.mount(transaction, environment_);
      read_names(transaction, request->target.table.dotted());
    });
  }

  std::int64_t run(const queue::Scratch& scratch) {
    erase_each(&HistoryEraser::erase_query, stores::queries_after, environment_.id);
    erase_each(&HistoryEraser::erase_task, stores::tasks_after, environment_.id);
    for (const char* type : {"QUERY_COMPLETED", "TABLE_WRITE"})
      erase_each(&HistoryEraser::erase_event, stores::audit_events_after, environment_.name, type);
    delete_results(scratch.of(environment_));
    return unfinished_;
  }

 private:
  void read_names(Transaction& transaction, const std::string& erased) {
    const auto table = catalog::find_table(transaction, environment_, erased);
    if (!table) throw Error(ErrorKind::not_found, std::format("The table '{}' was deleted meanwhile.", erased));
    table_id_ = table->id;
    for (const model::Table& each : stores::tables_with_dropped(transaction, environment_)) {
      if (each.id != table_id_ && !each.dropped_at) other_tables_.insert(each.name.key());
      for (std::string& part : split(each.name.key(), '.')) catalog_names_.insert(std::move(part));
      for (const api::Column& column : catalog::columns_of(each)) catalog_names_.insert(to_lower(column.name));
    }
    add_own_name(table->name);
    for (const stores::ListedEvent& event : stores::audit_events_after(transaction, environment_.name, "TABLE_RENAMED",
                                                                       0, std::numeric_limits<std::int64_t>::max())) {
      if (text_or(event.detail, "table_id") == table_id_.text())
        add_own_name(TableName::parse(text_of(event.detail, "old_name")));
    }
  }

  void add_own_name(const TableName& name) {
    other_tables_.erase(name.key());
    own_names_.insert(to_lower(name.name));
    catalog_names_.insert(to_lower(name.name));
  }

  // `list` takes the filter, the `seq` to start after and a limit.
  template <typename Record, typename List, typename... Filter>
  void erase_each(void (HistoryEraser::*erase)(Transaction&, Record&), List* list, const Filter&... filter) {
    for (std::int64_t last = 0, before = -1; last != before;) {
      before = last;
      metastore_.write([&](Transaction& transaction) {
        for (Record& record : list(transaction, filter..., before, records_erased_at_once)) {
          last = record.seq;
          (this->*erase)(transaction, record);
        }
      });
    }
  }

  // A dropped table cannot be erased by itself, and may be where the values came from.
  [[nodiscard]] bool are_other_tables(const Texts& tables) const {
    return !tables.empty() &&
           std::ranges::all_of(tables, [&](const std::string& name) { return other_tables_.contains(to_lower(name)); });
  }

  // What a statement reads is on record, but not always what it writes.
  [[nodiscard]] bool is_named_in(const model::QueryRequest& request) const {
    const std::string* sql = sql_of(request);
    return sql != nullptr && protocol::mentions_any(*sql, own_names_);
  }

  [[nodiscard]] bool spares_query(const model::Query& query) const {
    if (const auto* encoding = std::get_if<model::EncodeQuery>(&query.request))
      return spared_results_.contains(QueryId(encoding->stored_uri.substr(encoding->stored_uri.rfind('/') + 1)));
    // A query that failed has no record of what it read.
    return query.header.status == model::QueryState::succeeded && are_other_tables(tables_of_query(query)) &&
           !is_named_in(query.request);
  }

  void erase_query(Transaction& transaction, stores::NumberedQuery& numbered) {
    model::Query& query = numbered.query;
    const model::QueryHeader& header = query.header;
    if (!header.finished_at) {
      if (header.created_at < asked_at_ && is_named_in(query.request)) ++unfinished_;
      return;
    }
    if (spares_query(query)) {
      if (header.has_result) spared_results_.insert(header.id);
      return;
    }
    if (header.has_result) results_.push_back(header.id);
    remove_quoted_values(query, catalog_names_);
    stores::save_texts(transaction, query);
  }

  // The files go first, so that the next erasure still knows of one that the storage would not delete.
  void delete_results(const queue::Scratch& scratch) {
    for (const auto& some : results_ | std::views::chunk(records_erased_at_once)) {
      for (const QueryId& id : some) delete_result(scratch, id);
      metastore_.write([&](Transaction& transaction) {
        for (const QueryId& id : some) stores::expire_result(transaction, id);
      });
    }
  }

  void delete_result(const queue::Scratch& scratch, const QueryId& id) const {
    invariant(id && !spared_results_.contains(id), "an erasure deletes only the results that may quote its table");
    for (const std::string& file : {scratch.stored_result(id.text()), scratch.encoded_result(id.text())}) {
      scratch.store.discard(file);
      if (!scratch.store.exists(file)) continue;
      throw Error(ErrorKind::storage, std::format("The storage did not delete the result {}.", file),
                  "Let Lochan delete there, and run this again.");
    }
  }

  [[nodiscard]] bool spares_task(const model::TaskRecord& task) const {
    Texts tables = names_in_task(task.spec);
    const auto& touched = task.spec.touched;
    // With no note of what lay beneath its views, a task that has run may have read anything.
    if (!touched) return !task.started_at && are_other_tables(tables);
    // A first build that failed made no table. Any table that its attempts did meet under that name is in `touched`.
    const TableName target = TableName::parse(task.spec.table);
    if (!other_tables_.contains(target.key()) && !own_names_.contains(to_lower(target.name)))
      std::erase_if(tables, [&](const std::string& name) { return to_lower(name) == target.key(); });
    for (const auto& [id, name] : *touched) tables.push_back(name);
    return !touched->contains(table_id_.text()) && are_other_tables(tables);
  }

  void erase_task(Transaction& transaction, stores::NumberedTask& task) {
    using model::LoggedTask;
    if (spares_task(task)) return;
    if (!task.finished_at) {
      if (task.started_at.value_or(asked_at_) < asked_at_) ++unfinished_;
      return;
    }
    remove_quoted_values(task);
    for (model::Attempt& attempt : task.attempts) remove_quoted_values(attempt);
    Updates<LoggedTask> updates{{&LoggedTask::error_message, task.error_message}, {&LoggedTask::failure, task.failure}};
    if (!task.attempts.empty()) updates.emplace_back(&LoggedTask::attempts, task.attempts);
    if (task.started_at) updates.emplace_back(&LoggedTask::log, erased_log);
    if (task.spec.restate_from) {
      task.spec.restate_from = erased_bound;
      if (task.spec.restate_to) task.spec.restate_to = erased_bound;
      updates.emplace_back(&LoggedTask::spec, task.spec);
      model::RunSelection selection = stores::get(transaction, task.run_id).selection;
      selection.restate_from = erased_bound;
      selection.restate_to = task.spec.restate_to;
      stores::update(transaction, task.run_id, {{&model::RunRecord::selection, selection}});
    }
    stores::update(transaction, task.id, updates);
    stores::replace_check_errors(transaction, task.id, erased_message);
  }

  void erase_event(Transaction& transaction, stores::ListedEvent& event) {
    AuditDetail detail = event.detail;
    if (!field(detail, "watermark").is_null() && !are_other_tables({event.namespace_ + '.' + event.table_name}))
      detail["watermark"] = nullptr;
    if (field(detail, "sql_text").is_string()) {
      const std::string& sql = text_of(event.detail, "sql_text");
      if (field(detail, "status") != "SUCCEEDED" || !are_other_tables(texts_of(detail, "tables_touched")) ||
          protocol::mentions_any(sql, own_names_))
        detail["sql_text"] = protocol::shape_of_sql(sql, catalog_names_);
    }
    if (detail == event.detail) return;
    detail["values_erased"] = true;
    stores::replace_audit_detail(transaction, event.seq, detail);
  }

  metastore::Metastore& metastore_;
  model::Environment environment_;
  TableId table_id_;
  Time asked_at_;
  std::set<std::string> own_names_;      // Without the namespace, and also those that it once had.
  std::set<std::string> other_tables_;   // By key.
  std::set<std::string> catalog_names_;  // Of namespaces, tables and columns.
  std::vector<QueryId> results_;
  std::set<QueryId> spared_results_;
  std::int64_t unfinished_ = 0;
};

}  // namespace

std::int64_t erase_from_history(catalog::Lake& lake, const queue::Scratch& scratch, const LeaseId& lease) {
  const std::int64_t unfinished = HistoryEraser(lake, lease).run(scratch);
  lake.metastore.write([](metastore::Transaction& transaction) {
    stores::note_erasure(transaction);
    for (const model::WorkerRecord& worker : stores::recent_workers(transaction, now()))
      transaction.signal(worker.id.text());
  });
  return unfinished;
}

}  // namespace lochan::pipelines
