#include "base/log.h"

#include <algorithm>
#include <cstdio>
#include <format>

#include "base/clock.h"

namespace lochan {
namespace {

void write_line(std::string_view level, std::string_view message) {
  std::string line = std::format("{} {} {}", iso_now(), level, message);
  // Messages quote users' text, which must not start a line of its own or steer the terminal.
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  line += '\n';
  std::fputs(line.c_str(), stderr);
}

}  // namespace

void log_info(std::string_view message) { write_line("INFO", message); }
void log_error(std::string_view message) { write_line("ERROR", message); }

}  // namespace lochan
