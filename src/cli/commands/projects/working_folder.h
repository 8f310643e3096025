// What `build` and `plan` share.
#pragma once

#include <filesystem>

#include "base/json.h"
#include "cli/framework/waiting.h"
#include "project/source_files.h"

namespace lochan::cli {

inline constexpr WorkKind build_run_work{
    .noun = "run", .label = "Running", .route = "E/runs", .look_again = "runs show", .ctrl_c_cancels = true};

inline constexpr WorkKind validation_work{
    .noun = "validation", .label = "Validating", .route = "E/deploys", .look_again = "deploys show"};

Option folder_argument();
Options value_options();
Json given_values(const Context& context);  // From those options.

struct WorkingFolder {
  explicit WorkingFolder(const Context& context);  // From that argument.

  // Gives the ended deploy that records its version, or its problems.
  [[nodiscard]] Json validate(Waiter& waiter) const { return validate(waiter, read(), Json::object()); }
  [[nodiscard]] Json validate(Waiter& waiter, const std::vector<project::SourceFile>& files, Json request) const;
  [[nodiscard]] std::vector<project::SourceFile> read() const { return project::read_folder(root); }

  std::filesystem::path root;
  std::string repository;
  Json values;
};

}  // namespace lochan::cli
