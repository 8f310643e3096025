#include "base/log.h"

#include <algorithm>
#include <cstdio>
#include <format>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/json.h"

namespace lochan {
namespace {

bool logs_json = false;
bool logs_only_errors = false;
thread_local std::vector<std::pair<const char*, std::string>> log_context;

void write_line(std::string_view level, std::string_view message, Json fields) {
  for (const auto& [name, value] : log_context) fields[name] = value;
  std::string line;
  if (logs_json) {
    fields.update({{"time", iso_now()}, {"level", level}, {"message", message}});
    line = dump_json(fields);
  } else {
    line = std::format("{} {} {}", iso_now(), level, message);
    for (const auto& [name, value] : fields.items()) line += std::format(" {}={}", name, dump_json(value));
    // Messages quote users' text, which must not start a line of its own or steer the terminal.
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  }
  line += '\n';
  std::fputs(line.c_str(), stderr);
}

}  // namespace

void configure_log(bool is_json, bool has_only_errors) {
  logs_json = is_json;
  logs_only_errors = has_only_errors;
}

void log_info(std::string_view message) { log_info(message, Json::object()); }

void log_info(std::string_view message, const Json& fields) {
  if (!logs_only_errors) write_line("INFO", message, fields);
}

void log_error(std::string_view message) { write_line("ERROR", message, Json::object()); }

LogContext::LogContext(const char* name, std::string value) { log_context.emplace_back(name, std::move(value)); }

LogContext::~LogContext() { log_context.pop_back(); }

}  // namespace lochan
