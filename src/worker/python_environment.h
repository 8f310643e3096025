#pragma once

#include "base/file.h"
#include "worker/programs.h"

namespace lochan::worker {

// The packages of a project's lock and our SDK, built unless the cache has them. It stays there while this object
// lives. Workers on one machine may share the cache.
class PythonEnvironment {
 public:
  PythonEnvironment(Job& job, const std::vector<project::SourceFile>& code);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path python() const { return folder_ / "bin/python"; }
  [[nodiscard]] std::filesystem::path interpreter_home() const;

 private:
  void lock(int kind);
  [[nodiscard]] bool is_ready() const;
  void build(const std::vector<project::SourceFile>& description);
  void install(const std::filesystem::path& project, bool builds_from_source);

  Job& job_;
  std::filesystem::path folder_;
  std::optional<File> lock_;
};

}  // namespace lochan::worker
