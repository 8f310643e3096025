#include "queue/work.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/text.h"

namespace lochan::queue {
namespace {

constexpr std::array<std::string_view, 3> kind_names{"query", "deploy", "task"};

// Someone is waiting for a query or a deploy, so these go before tasks. Nobody waits for care.
int priority_of(const catalog::Actor& actor, WorkKind kind) {
  if (actor.is_care) return 2;
  return kind == WorkKind::task ? 1 : 0;
}

}  // namespace

std::string_view to_string(WorkKind kind) { return kind_names.at(std::to_underlying(kind)); }

Work Work::of(const Json& row) {
  return {.id = text_of(row, "id"),
          .kind = static_cast<WorkKind>(std::ranges::find(kind_names, text_of(row, "kind")) - kind_names.begin()),
          .environment_id = text_of(row, "environment_id"),
          .principal_id = text_of(row, "principal_id"),
          .standing = field(row, "standing"),
          .context = field(row, "context"),
          .cancel_requested = flag_of(row, "cancel_requested")};
}

void enqueue(Transaction& transaction, const catalog::Actor& actor, WorkKind kind, const std::string& id,
             const Json& context, const std::string& not_before) {
  transaction.insert("work", {{"id", id},
                              {"kind", to_string(kind)},
                              {"priority", priority_of(actor, kind)},
                              {"environment_id", actor.environment.id},
                              {"principal_id", actor.caller.id},
                              {"standing", actor.standing()},
                              {"context", context},
                              {"not_before", not_before}});
  transaction.signal(work_topic);
}

bool cancel_work(Transaction& transaction, const std::string& id) {
  if (transaction.execute("DELETE FROM work WHERE id = ?1 AND lease IS NULL", {id}) > 0) return true;
  for (std::string& worker :
       transaction.texts("UPDATE work SET cancel_requested = TRUE WHERE id = ?1 RETURNING worker_id", {id})) {
    transaction.signal(std::move(worker));
  }
  return false;
}

Json waiting_reason(Transaction& transaction, const std::string& id) {
  const Json counts = transaction.row(
      "SELECT (SELECT count(*) FROM workers WHERE lost_at IS NULL) AS workers, "
      "(SELECT sum(slots) FROM workers WHERE lost_at IS NULL) AS slots, "
      "(SELECT count(*) FROM work WHERE worker_id IS NOT NULL) AS running, "
      "(SELECT count(*) FROM work AS other, work AS own WHERE own.id = ?1 AND other.lease IS NULL "
      " AND other.priority = 0 AND (own.priority > 0 OR other.seq < own.seq)) AS ahead",
      {id});
  const std::int64_t ahead = integer_of(counts, "ahead");
  const auto reason = [&](const char* code, const std::string& message) {
    return Json{{"code", code}, {"message", message}, {"workers", counts["workers"]}, {"ahead", ahead}};
  };
  if (integer_of(counts, "workers") == 0) {
    return reason("no_worker",
                  "No worker is running, so it cannot start. Ask the operator to start one; on your own "
                  "machine, `lochan server start` does.");
  }
  const std::int64_t slots = integer_of(counts, "slots");
  if (integer_of(counts, "running") < slots) return reason("starting", "A slot is free, and it is about to start.");
  return reason("workers_busy", std::format("Every slot is busy ({}), with {} ahead of it.", counted(slots, "slot"),
                                            ahead == 0 ? "nothing" : counted(ahead, "item")));
}

}  // namespace lochan::queue
