// The files that give an asset rows to read, and the rows that it must make of them.
#pragma once

#include "project/load.h"

namespace lochan::project {

struct TestValue {
  std::string literal;
  std::string text;  // The same as a text, for a column of another type to read.
  bool is_number = false;
};

struct TestRows {
  Texts columns;  // All that any row names. One that a row leaves out is NULL.
  std::vector<std::vector<TestValue>> rows;
};

struct UnitTest {
  std::string asset, name, path;
  int line = 1;
  std::map<std::string, TestRows> given;  // By the key of each table that the asset reads.
  TestRows expected;
};

// Adds what is wrong with the files to the project's problems.
std::vector<UnitTest> read_unit_tests(const std::vector<SourceFile>& files, LoadedProject& project);

}  // namespace lochan::project
