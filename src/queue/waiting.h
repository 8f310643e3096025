#pragma once

#include <optional>
#include <string>

#include "queue/capacity.h"

namespace lochan::queue {

// Why work that could start has not: {code, message} and the numbers of that code. Good for one transaction.
class Waiting {
 public:
  Waiting(Transaction& transaction, const Settings& settings) : transaction_(transaction), settings_(settings) {}

  // For a query or a deploy. `noun` is what the message calls it, and `viewer_id` the principal who reads that.
  Json reason_for(const std::string& work_id, std::string_view noun, const std::string& viewer_id);
  Json reason_for_task();

 private:
  const Capacity& capacity();

  Transaction& transaction_;
  const Settings& settings_;
  std::optional<Capacity> capacity_;
};

}  // namespace lochan::queue
