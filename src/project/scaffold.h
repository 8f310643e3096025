#pragma once

#include <string_view>
#include <vector>

#include "project/source_files.h"

namespace lochan::project {

// The files of a new project, which deploys as it is. Throws `invalid` for a bad repository name.
std::vector<SourceFile> scaffold(std::string_view repository, bool with_sample, bool with_python = false);

}  // namespace lochan::project
