#pragma once

#include <filesystem>
#include <string>

#include "base/ids.h"

namespace lochan {

class TemporaryFolder {
 public:
  TemporaryFolder() { std::filesystem::create_directory(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string uri() const { return "file://" + path_.string(); }

 private:
  std::filesystem::path path_ = std::filesystem::temp_directory_path() / ("lochan-test-" + new_id());
};

}  // namespace lochan
