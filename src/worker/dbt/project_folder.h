// What a worker keeps of one user's dbt project: copies of its code, and what dbt has made of them.
#pragma once

#include "base/file.h"
#include "worker/programs/programs.h"

namespace lochan::worker::dbt {

using SourceFiles = std::vector<project::SourceFile>;

// Only those who could change the project's code share it, since a template might change what lies there.
std::filesystem::path project_folder(const Job& job, const std::string& repository);

// A copy of one version's files. It stays while this object lives.
class CodeFolder {
 public:
  CodeFolder(const std::filesystem::path& project, const SourceFiles& files);
  // Of the job's task.
  CodeFolder(const std::filesystem::path& project, Job& job);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  void open(const std::function<void(const std::filesystem::path&)>& fill);

  std::filesystem::path path_;
  std::optional<File> lock_;
};

}  // namespace lochan::worker::dbt
