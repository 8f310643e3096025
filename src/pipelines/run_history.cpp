#include "pipelines/run_history.h"

#include <format>

namespace lochan::pipelines {

void trim_run_history(metastore::Metastore& metastore, const Settings& settings) {
  const std::string cutoff = iso_in(-std::chrono::days(settings.run_history_days));
  // A job's last run is its state, and a staged snapshot is found only through its task.
  const auto expired = metastore.read([&](Transaction& transaction) {
    const Json over =
        transaction.row("SELECT seq FROM runs ORDER BY seq DESC LIMIT 1 OFFSET ?1", {settings.run_history_max});
    return transaction.texts(
        "SELECT id FROM runs WHERE finished_at IS NOT NULL AND (finished_at < ?1 OR seq <= ?2) "
        "AND seq NOT IN (SELECT max(seq) FROM runs WHERE job IS NOT NULL GROUP BY environment_id, repository, job) "
        "AND id NOT IN (SELECT run_id FROM tasks WHERE staged_files IS NOT NULL)",
        {cutoff, optional_integer(over, "seq").value_or(0)});
  });
  for (const std::string& id : expired) {
    metastore.write(
        [&](Transaction& transaction) {
          transaction.execute("DELETE FROM task_edges WHERE task_id IN (SELECT id FROM tasks WHERE run_id = ?1)", {id});
          for (const char* table : {"check_results", "tasks"})
            transaction.execute(std::format("DELETE FROM {} WHERE run_id = ?1", table), {id});
          transaction.execute("DELETE FROM runs WHERE id = ?1", {id});
        },
        metastore::Flush::later);
  }
  metastore.write([&](Transaction& transaction) {
    transaction.execute(
        "DELETE FROM notifications WHERE state <> 'pending' AND (created_at < ?1 OR (run_id IS NOT NULL "
        "AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = run_id)))",
        {cutoff});
  });
}

}  // namespace lochan::pipelines
