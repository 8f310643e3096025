#pragma once

#include <string>
#include <vector>

#include "catalog/sight.h"
#include "project/manifest.h"

namespace lochan::pipelines {

// A project as it stands against one environment. `report` is a worker's, or has only a `manifest`.
class Review {
 public:
  Review(Transaction& transaction, const catalog::Actor& actor, std::string repository, const Json& report);

  [[nodiscard]] const project::Manifest& manifest() const { return manifest_; }
  // The worker's problems and ours, by path and line.
  std::vector<std::string> problems();
  // {diff, checks, jobs, warnings}, against the current version if there is one.
  Json changes(const std::string& current_id);

 private:
  std::string other_producer(const std::string& table);
  std::string missing_input(const std::string& name);

  Transaction& transaction_;
  const catalog::Actor& actor_;
  std::string repository_;
  const Json& report_;
  project::Manifest manifest_;
  catalog::Sight sight_;
};

}  // namespace lochan::pipelines
