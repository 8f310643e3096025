// The sandbox for the code of users and their packages.
#pragma once

#include "worker/programs/programs.h"

namespace lochan::worker {

using Paths = std::vector<std::filesystem::path>;

// What a program may use beside the system's programs and libraries. A path that is missing is left out.
struct Openings {
  Paths readable;
  Paths writable;
  bool has_network = true;  // Only bubblewrap can take it away.

  // The program, and the folders of programs and libraries that were installed with it. Not all of their parent,
  // which may be a home folder or hold an instance's data.
  void add_installation(std::filesystem::path program);
};

enum class Sandbox : std::uint8_t { off, bubblewrap, landlock };

// Makes the program see only these files. Throws if the machine allows no sandbox, unless the operator has set `off`.
Sandbox confine(Job& job, Openings openings, Launch& launch);

}  // namespace lochan::worker
