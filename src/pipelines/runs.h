#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/settings.h"
#include "catalog/environments.h"
#include "metastore/paging.h"

// A run's id is the topic on which each of its changes is signalled.
namespace lochan::pipelines {

struct RunFilter {
  std::string repository;
  std::vector<std::string> statuses;
  std::vector<std::string> triggers;
  std::string job;
  std::string since;
};

// `request` is {repository, select, upstream, downstream, full_refresh, restate_from, project_version_id}, and `origin`
// may have {job, trigger, scheduled_for, missed}. Returns the id. It writes nothing before a refusal.
std::string start_run(Transaction& transaction, const catalog::Actor& actor, const Settings& settings,
                      const Json& request, const Json& origin = Json::object());
// A new run of the tasks that did not succeed.
std::string resume_run(Transaction& transaction, const catalog::Actor& actor, const Settings& settings,
                       const std::string& id);
// Empty if there is none.
std::string active_run_id(Transaction& transaction, const std::string& environment_id, const std::string& repository);
// Throws `conflict` while the deployment that builds the table has an active run.
void require_idle_producer(Transaction& transaction, const catalog::Environment& environment, const std::string& table);
void cancel_run(Transaction& transaction, const catalog::Actor& actor, const std::string& id);

// Without its tasks.
Json require_run(Transaction& transaction, const catalog::Actor& actor, const std::string& id);

// With the tasks changed after that revision, or all of them.
Json show_run(Transaction& transaction, const catalog::Actor& actor, const Settings& settings, const std::string& id,
              std::optional<std::int64_t> after_revision);

metastore::Page list_runs(Transaction& transaction, const catalog::Actor& actor, const RunFilter& filter,
                          const metastore::PageRequest& request);

Json task_log(Transaction& transaction, const catalog::Actor& actor, const std::string& run_id,
              const std::string& asset, std::int64_t offset);

}  // namespace lochan::pipelines
