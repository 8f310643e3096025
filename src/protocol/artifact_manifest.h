// What a version of an artifact holds.
#pragma once

#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "base/settings.h"

namespace lochan::protocol {

struct ArtifactFile {
  std::string path;  // With '/'.
  std::int64_t size = 0;
  std::string sha256;
};

struct ArtifactManifest {
  std::vector<ArtifactFile> files;  // By path.
  bool is_directory = false;

  // Of {files, is_directory}. Throws `invalid` unless the files can all be made in one folder, on any system.
  static ArtifactManifest from_json(const Json& json);
  [[nodiscard]] Json to_json() const;
  [[nodiscard]] std::string sha256() const;
  [[nodiscard]] std::int64_t size_bytes() const;
  void check_paths() const;
  void check_size(const ArtifactLimits& limits) const;
};

}  // namespace lochan::protocol
