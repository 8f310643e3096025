#pragma once

#include <span>
#include <string>

namespace lochan::cli {

// Runs one command line, given without the program's name, and returns the exit code.
int run_program(std::span<const std::string> words);

}  // namespace lochan::cli
