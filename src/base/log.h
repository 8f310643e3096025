#pragma once

#include <string>
#include <string_view>

#include "base/json_fwd.h"

// One line on standard error, with the time. For the server and workers, not for the command line.
namespace lochan {

// Call it before any thread starts.
void configure_log(bool is_json, bool has_only_errors);

void log_info(std::string_view message);
void log_info(std::string_view message, const Json& fields);
void log_error(std::string_view message);

// While it exists, this thread's lines carry the field.
class LogContext {
 public:
  LogContext(const char* name, std::string value);
  LogContext(const LogContext&) = delete;
  LogContext& operator=(const LogContext&) = delete;
  ~LogContext();
};

}  // namespace lochan
