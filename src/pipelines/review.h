#pragma once

#include <string>
#include <vector>

#include "catalog/sight.h"
#include "pipelines/contracts.h"
#include "project/load.h"
#include "project/manifest.h"

namespace lochan::pipelines {

// A project as it stands against one environment. `report` is a worker's, or a recorded version.
class Review {
 public:
  Review(Transaction& transaction, const catalog::Actor& actor, const std::string& repository, const Json& report);

  // The repository's line that this version belongs to.
  [[nodiscard]] const std::string& line() const { return repository_; }

  [[nodiscard]] const project::Manifest& manifest() const { return manifest_; }
  // The worker's problems and ours, by path and line.
  std::vector<std::string> problems();
  // {diff, checks, jobs, warnings}, against the current version if there is one.
  Json changes();

 private:
  [[nodiscard]] std::vector<project::Problem> broken_promises() const;
  std::string other_producer(const std::string& table);
  std::string missing_input(const std::string& name);

  Transaction& transaction_;
  const catalog::Actor& actor_;
  const Json& report_;
  project::Manifest manifest_;
  std::string repository_;
  catalog::Sight sight_;
  std::optional<project::Manifest> before_;  // The line's current version.
  std::map<std::string, Loss> losses_;
};

}  // namespace lochan::pipelines
