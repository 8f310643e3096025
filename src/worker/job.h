#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/json.h"
#include "base/settings.h"
#include "engine/session.h"
#include "worker/link.h"

namespace lochan::worker {

// What a worker's slots share.
struct Resources {
  const Settings& settings;
  storage::Store& store;
  iceberg::ManifestCache manifests;
};

// One piece of work under a lease.
class Job {
 public:
  Job(Resources& shared, engine::Engine& engine, Link& link, Json work_order);

  // Starts afresh, with a session that knows no tables.
  void begin_try();
  engine::Session& session() { return *session_; }

  Json resolve(const Json& request) { return link_.call(lease, "resolve", request); }

  // Ends the work and commits the report's `change`. Asks again while the answer goes astray. After it throws, files
  // of the change may be removed only if `may_have_committed` is false.
  void finish(Json report);
  [[nodiscard]] bool may_have_committed() const { return may_have_committed_; }

  // Adds a line to a task's log.
  void log(std::string_view line);

  // The rest is safe from any thread. The first reason to stop is the one that counts.
  void stop(const Error& reason);
  [[nodiscard]] std::optional<Error> stop_reason() const;
  void check_not_stopped() const;
  void set_progress(std::optional<double> fraction) { progress_ = fraction.value_or(-1); }  // Unset: the query's.
  [[nodiscard]] std::optional<double> progress() const;

  Resources& resources;
  const Json order;
  const std::string lease;

 private:
  engine::Engine& engine_;
  Link& link_;
  std::string log_;
  bool may_have_committed_ = false;
  std::atomic<double> progress_ = -1;
  mutable std::mutex mutex_;
  std::optional<engine::Session> session_;
  std::optional<Error> stop_reason_;
};

// Each ends its job with Job::finish, or throws. It may then be called again.
void run_query(Job& job);
void run_load(Job& job);
void run_task(Job& job);
void run_deploy(Job& job);

}  // namespace lochan::worker
