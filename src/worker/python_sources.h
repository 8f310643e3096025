#pragma once

#include "project/source_files.h"

namespace lochan::worker {

// The files of python/, by their paths there. The build defines it.
const std::vector<project::SourceFile>& python_sources();

}  // namespace lochan::worker
