#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lochan {

// Callers branch on the kind, never on the text.
enum class ErrorKind : std::uint8_t {
  invalid,          // Bad input.
  schema_mismatch,  // Data that does not fit its table.
  unauthenticated,
  denied,
  not_found,
  already_exists,
  conflict,         // The request does not suit the present state.
  commit_conflict,  // Someone else committed first; planning again may work.
  not_published,
  kept,
  no_checked_snapshot,
  lease_lost,  // The work no longer belongs to this worker.
  too_large,
  too_many_attempts,
  busy,     // Too many such requests at once.
  stalled,  // The client stopped sending.
  timeout,
  out_of_memory,
  cancelled,
  worker_lost,
  storage,      // A file could not be read or written.
  corrupt,      // Stored data or a reply breaks its format.
  unreachable,  // No answer, so the outcome is unknown.
  config,       // Missing credentials, a bad setting or an unsafe local file.
  usage,
  internal,
};

// The message names the cause; the hint, if there is one, gives the next step.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, std::string hint = {})
      : std::runtime_error(message), kind_(kind), hint_(std::move(hint)) {}

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] const std::string& hint() const { return hint_; }

 private:
  ErrorKind kind_;
  std::string hint_;
};

// A JSON field that is absent or of the wrong type.
class FieldError : public Error {
 public:
  FieldError(const std::string& message, std::string_view key, bool is_missing)
      : Error(ErrorKind::invalid, message), key_(key), is_missing_(is_missing) {}

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool is_missing() const { return is_missing_; }

 private:
  std::string key_;
  bool is_missing_;
};

// A storage error for the system call that just failed, e.g. system_failure("write", path).
Error system_failure(std::string_view action, std::string_view subject);

// The exception being handled, as an Error. Call it inside a catch block.
Error current_error();

}  // namespace lochan
