// Other programs, run so that nothing of them outlives the call.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"

namespace lochan {

using Variables = std::map<std::string, std::string>;

struct Launch {
  std::vector<std::string> words;  // The first is a path.
  Variables variables;             // All that it gets.
  std::filesystem::path folder;
  std::int64_t memory_bytes_max = 0;  // For all its processes together; 0 for no limit.
  Seconds kill_grace{0};              // From SIGTERM to SIGKILL.
  int input = -1;                     // A descriptor for its standard input, which is otherwise empty.
};

struct Ending {
  int code = 0;
  int signal = 0;
  bool ran_out_of_memory = false;

  [[nodiscard]] bool is_success() const { return code == 0 && signal == 0 && !ran_out_of_memory; }
  [[nodiscard]] std::string in_words() const;  // "exited with 1"
};

// `take_output` gets both output streams in pieces, and an empty one several times a second. If it throws, or this
// process dies, the program and all that it started are ended.
Ending run_supervised(const Launch& launch, const std::function<void(std::string_view)>& take_output);

// The other side of that, which `lochan` becomes when its first argument is this word.
inline constexpr std::string_view supervise_word = "--supervise";
inline constexpr int supervised_input = 3;  // Where it finds the program's.
int supervise(std::span<char*> arguments);

// PATH, followed by the programs that were installed with our libraries.
std::string program_path();
std::optional<std::filesystem::path> find_program(const std::string& name);
// Those of our own variables whose names start with any of these.
Variables variables_starting_with(std::initializer_list<std::string_view> starts);
// What uv needs to reach package indexes from this machine.
Variables variables_for_uv();

}  // namespace lochan
