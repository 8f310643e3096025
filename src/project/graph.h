#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "model/manifest.h"
#include "project/selection.h"

namespace lochan::project {

// Points into the manifest that it was planned from.
struct PlannedTask {
  std::string name;              // The table.
  const Asset* asset = nullptr;  // Null for a source check: the run reads the table and does not build it.
  std::vector<const Check*> checks;
  std::vector<std::string> after;  // Names of earlier tasks.
  bool is_kept_check = false;      // A source check of one of the project's own tables, which is marked as kept.
};

// The tasks of a run, in dependency order. `kept_table_keys` holds the TableName::key of tables that a `keep` check
// has marked. Throws `invalid` for a pattern that matches no asset.
std::vector<PlannedTask> plan_run(const Manifest& manifest, const Selection& selection,
                                  const std::set<std::string>& kept_table_keys);

// `before` is null for a first deploy.
ManifestChanges diff_manifests(const Manifest* before, const Manifest& after);

}  // namespace lochan::project
