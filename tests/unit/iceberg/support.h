#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "base/variables.h"
#include "iceberg/evolution.h"

namespace lochan::iceberg {

// Passes if `action` throws an error of that kind whose message holds `words`.
inline testing::AssertionResult fails(ErrorKind kind, std::string_view words, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).contains(words)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

// From "a:int,b:string".
inline std::vector<Field> columns(const std::string& text) { return parse_type("struct<" + text + ">").children; }

inline unsigned fuzz_rounds(int usual) {
  return static_cast<unsigned>(parse_integer(variable("LOCHAN_FUZZ_ROUNDS").value_or("")).value_or(usual));
}

inline std::string mutated(std::string bytes, std::mt19937& random) {
  for (auto edits = 1 + (random() % 3); edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size();
    switch (random() % 5) {
      case 0:
        bytes[at] = static_cast<char>(random());
        break;
      case 1:
        bytes[at] = bytes[random() % bytes.size()];
        break;
      case 2:
        bytes.erase(at, 1 + (random() % 8));
        break;
      case 3:
        bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 12));
        break;
      default:
        bytes.insert(at, 1 + (random() % 10), random() % 2 == 0 ? '\xFF' : '9');
    }
  }
  return bytes;
}

// `read` may accept a mutation of `sample`, or refuse it with an error of that kind, and nothing else.
inline void fuzz(const std::string& sample, int usual_rounds, ErrorKind kind,
                 const std::function<void(const std::string&)>& read) {
  read(sample);
  for (unsigned seed = 0, rounds = fuzz_rounds(usual_rounds); seed < rounds; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    try {
      read(mutated(sample, random));
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), kind) << error.what();
    }
  }
}

}  // namespace lochan::iceberg
