// What a new version of a project takes away from those who read the one before.
#pragma once

#include <map>

#include "catalog/sight.h"

namespace lochan::pipelines {

struct Loss {
  std::string table;
  bool is_removed = false;
  std::vector<std::string> columns;  // Dropped, or retyped other than by widening.
};

// By table key. Both arguments map assets' names to outlines. Columns that are not known count as kept.
std::map<std::string, Loss> losses_between(const Json& before, const Json& after);

// A line for each asset of another repository, and each view, that needs something lost.
std::vector<std::string> breakage_warnings(Transaction& transaction, const catalog::Actor& actor, catalog::Sight& sight,
                                           const std::string& repository, const std::map<std::string, Loss>& losses);

}  // namespace lochan::pipelines
