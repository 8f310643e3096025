// The words of these errors also give their SQLSTATE: see pgwire/messages.cpp.
#pragma once

#include <format>

#include "base/error.h"
#include "base/text.h"

namespace lochan::dialect {

[[noreturn]] inline void fail(const std::string& message, std::string hint = {}) {
  throw Error(ErrorKind::invalid, message, std::move(hint));
}

[[noreturn]] inline void fail_input(std::string_view type, std::string_view text) {
  fail(std::format("invalid input syntax for type {}: {}", type, excerpt(text)));
}

[[noreturn]] inline void fail_range(std::string_view what) { fail(std::format("{} out of range", what)); }

[[noreturn]] inline void fail_division() { fail("division by zero", "Divide by nullif(x, 0) to get NULL instead."); }

// For what PostgreSQL would answer, and we cannot answer in the same way.
[[noreturn]] inline void refuse(std::string_view what, std::string hint = {}) {
  fail(std::format("{} is not supported.", what), std::move(hint));
}

}  // namespace lochan::dialect
