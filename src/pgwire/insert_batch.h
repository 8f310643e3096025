// Drivers send many rows as one INSERT, executed once for each. Every statement costs a commit, so those are run
// together.
#pragma once

#include "pgwire/portal.h"

namespace lochan::pgwire {

class InsertBatch {
 public:
  // Whether it inserts one row of values, and reads no table.
  static bool takes(const Portal& portal);

  [[nodiscard]] bool is_empty() const { return !first_; }
  [[nodiscard]] bool has_room_for(const Portal& portal) const;
  void add(const Portal& portal);
  Portal take_all();

 private:
  std::shared_ptr<const Statement> first_;
  std::string sql_;
  std::vector<model::PostgresParameter> parameters_;
  std::size_t value_bytes_ = 0;
};

}  // namespace lochan::pgwire
