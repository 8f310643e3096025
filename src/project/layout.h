#pragma once

#include <optional>
#include <string>
#include <vector>

#include "project/source_files.h"
#include "project/yaml.h"

// What each file of a project stands for, going by its path. Private to this library.
namespace lochan::project {

struct PlacedFile {
  FileReader reader;
  std::optional<std::string> text;  // Unset if a problem keeps it from being read.
  bool is_python = false;
  std::string table;  // Dotted.
  std::string check;  // The short name of a check.
};

struct Layout {
  std::optional<PlacedFile> settings;
  std::vector<PlacedFile> assets;  // By path.
  std::vector<PlacedFile> checks;
  std::vector<SourceFile> macros;
};

// Reports, and leaves out, the files that cannot be given a name of their own.
Layout place_files(const std::vector<SourceFile>& files, Findings& findings);

}  // namespace lochan::project
