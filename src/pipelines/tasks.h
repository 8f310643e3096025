#pragma once

#include <span>
#include <string>

#include "access/envelope.h"
#include "base/settings.h"
#include "project/graph.h"
#include "queue/work.h"

// A task is pending until those before it have succeeded, ready while it waits for a worker, then running. The
// transaction that ends one readies those after it, and the one that ends the last ends the run.
namespace lochan::pipelines {

// `manner` is {full_refresh, restate_from, keeps_columns}.
void add_tasks(Transaction& transaction, const catalog::Actor& actor, const Settings& settings,
               const std::string& run_id, const std::string& repository, std::span<const project::PlannedTask> plan,
               const Json& manner);

// {table, asset, checks, context}
Json task_spec_of(Transaction& transaction, const std::string& task_id);

// Ends those that have not started, and asks the others to stop.
void cancel_tasks(Transaction& transaction, const catalog::Actor& actor, const std::string& run_id);

class Tasks final : public queue::WorkHandler {
 public:
  explicit Tasks(const access::MasterKey& master_key) : master_key_(master_key) {}

  Json start(Transaction& transaction, const catalog::Actor& actor, const queue::Work& work) override;
  void finish(Transaction& transaction, const catalog::Actor& actor, const queue::Work& work,
              const Json& report) override;
  void log(Transaction& transaction, const queue::Work& work, std::string_view text) override;

 private:
  const access::MasterKey& master_key_;
};

}  // namespace lochan::pipelines
