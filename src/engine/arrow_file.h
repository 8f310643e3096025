#pragma once

#include <memory>

#include "storage/store.h"

struct ArrowArray;
struct ArrowSchema;

namespace lochan::engine {

// Writes an Arrow IPC file from Arrow's C structures, which it takes over. It stands apart because DuckDB's headers
// and Arrow's both define those structures.
class ArrowFile {
 public:
  ArrowFile(ArrowSchema& schema, storage::Writer& output);
  ~ArrowFile();

  void add(ArrowArray& batch);
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lochan::engine
