#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "catalog/environments.h"
#include "metastore/metastore.h"

// Queries, deploys and tasks wait for a worker's slot in one queue.
namespace lochan::queue {

enum class WorkKind : std::uint8_t { query, deploy, task };

std::string_view to_string(WorkKind kind);

struct Work {
  std::string id;  // That of its query, deploy or task, and the topic on which they are signalled.
  WorkKind kind = WorkKind::query;
  std::string environment_id;
  std::string principal_id;
  Json standing;  // See catalog::Actor.
  Json context;   // What it may read and write: see catalog/resolve.h.
  bool cancel_requested = false;

  static Work of(const Json& row);
};

inline constexpr const char* work_topic = "work";

// `not_before` is a time, or empty for now.
void enqueue(Transaction& transaction, const catalog::Actor& actor, WorkKind kind, const std::string& id,
             const Json& context, const std::string& not_before = {});

// True if the work had not started, and now never will. Otherwise its worker is asked to stop it.
bool cancel_work(Transaction& transaction, const std::string& id);

// Why work that has not started is waiting: {code, message, …}.
Json waiting_reason(Transaction& transaction, const std::string& id);

// The rules of one kind of work. Both calls are part of the transaction that moves the work in the queue.
class WorkHandler {
 public:
  virtual ~WorkHandler() = default;

  // Marks it started, and returns what the worker needs to know.
  virtual Json start(Transaction& transaction, const catalog::Actor& actor, const Work& work) = 0;

  // Records the worker's report, which has an `error` if the work failed. The work has left the queue by now, and may
  // be queued again.
  virtual void finish(Transaction& transaction, const catalog::Actor& actor, const Work& work, const Json& report) = 0;
};

}  // namespace lochan::queue
