#pragma once

#include "base/error.h"

namespace lochan::sync {

// The exit codes of `lochan sync`, which are LakeXpress's.
enum class Code : std::uint8_t {
  ok = 0,
  unexpected = 1,
  usage = 2,
  configuration = 10,
  connection = 12,
  no_credentials_file = 21,
  log_database = 31,
  some_failed = 40,
  all_failed = 41,
  no_table = 44,
  no_run = 45,
  publish_failed = 46,
  both_failed = 47,
};

// An error whose exit code does not follow from its kind.
class Stop : public Error {
 public:
  Stop(Code code, const std::string& message, std::string hint = {})
      : Error(ErrorKind::config, message, std::move(hint)), code_(code) {}
  [[nodiscard]] Code code() const { return code_; }

 private:
  Code code_;
};

}  // namespace lochan::sync
