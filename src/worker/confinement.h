// Bubblewrap, for the code of users and their packages.
#pragma once

#include "worker/programs.h"

namespace lochan::worker {

struct Openings {
  std::vector<std::filesystem::path> readable;  // Beside the system's programs and libraries.
  std::vector<std::filesystem::path> writable;
};

// Makes the program see only these files and its own processes, where that is possible and not switched off. Returns
// whether it did, or throws if the settings require that.
bool confine(Job& job, const Openings& openings, Launch& launch);

}  // namespace lochan::worker
