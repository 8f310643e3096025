#pragma once

#include "protocol/work/tasks.h"
#include "storage/joint_flush.h"
#include "worker/write/table_write.h"

namespace lochan::worker {

// Stages the rows of a SQL, Python or Spark asset, by its write mode.
class AssetRows {
 public:
  AssetRows(Job& job, const work::BuildTask& task, const project::Asset& declared, Inputs& inputs, Target target);

  // `inputs` must have opened what the asset reads. The files that can wait for their flush are gathered in `files`.
  void write(const std::string& sql, storage::JointFlush& files);

  // Before `write`, for a query that holds values of these tables.
  void add_values(std::vector<model::TracedSource> sources, Texts tables) {
    values_ = {std::move(sources), std::move(tables)};
  }

  TableWrite& table() { return table_; }
  [[nodiscard]] const std::optional<model::RefreshAccount>& account() const { return account_; }
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }  // To incremental refresh.
  [[nodiscard]] const Making& making() const { return making_; }

 private:
  [[nodiscard]] bool is_replaced() const { return asset_.write == project::Write::replace; }
  void write_by_sql(const std::string& sql);
  void derive(const std::string& sql);

  Job& job_;
  Inputs& inputs_;
  const project::Asset& declared_;
  project::Asset asset_;  // As this run writes it, which differs in a full refresh.
  std::optional<engine::KeyedWrite> keyed_;
  TableWrite table_;
  std::optional<model::RefreshAccount> account_;
  std::string obstacle_;
  Making making_;
  std::pair<std::vector<model::TracedSource>, Texts> values_;
};

// The files are flushed while the checks run, unless this would make folders on which another writer might rely.
void write_unflushed(const Target& target, storage::JointFlush& files, const std::function<void()>& write);

}  // namespace lochan::worker
