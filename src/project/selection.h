// Chooses a project's tables by name, tag and place in the graph, in the syntax of dbt's selectors.
#pragma once

#include <set>

#include "model/manifest.h"

namespace lochan::project {

struct Selection {
  Texts select;  // None selects every asset.
  bool upstream = false;
  bool downstream = false;
  Texts exclude;
  std::optional<ManifestChanges> changes;  // From the deployed version, for `state:`.
};

bool compares_versions(const Selection& selection);

// The keys of the tables that these find, which for dbt include sources. Throws `invalid` for one that finds nothing.
std::set<std::string> selected_tables(const Manifest& manifest, const Texts& selectors,
                                      const std::optional<ManifestChanges>& changes);

// The same selector for tables whose names have gained this end.
std::string with_table_suffix(const std::string& selector, const std::string& suffix);

}  // namespace lochan::project
