#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/settings.h"
#include "metastore/metastore.h"

namespace lochan::queue {

// The workers that are alive and what they hold, as of one transaction.
class Capacity {
 public:
  Capacity(Transaction& transaction, const Settings& settings);

  struct Pool {
    std::int64_t workers = 0;
    std::int64_t other_workers = 0;  // Those that take only the other lane.
    std::int64_t slots = 0;
    std::int64_t free_slots = 0;
    bool has_mixed_worker = false;  // One that takes both lanes.
  };

  [[nodiscard]] Pool pool(std::string_view lane) const;
  [[nodiscard]] bool has_room(const std::string& worker_id, std::string_view lane) const;
  [[nodiscard]] std::int64_t limit_per_principal() const;
  [[nodiscard]] std::int64_t running_of(const std::string& principal_id) const;

 private:
  struct Worker {
    std::string takes;
    std::int64_t slots = 0;
    std::int64_t kept_slots = 0;
    bool is_leaving = false;
    std::int64_t running = 0;
    std::int64_t running_pipeline = 0;

    [[nodiscard]] std::int64_t slots_for(std::string_view lane) const;
    [[nodiscard]] std::int64_t free_for(std::string_view lane) const;
  };

  const Settings& settings_;
  std::map<std::string, Worker> workers_;
  std::map<std::string, std::int64_t> limited_by_principal_;
};

// Alive ones first, each with the work that it holds.
Json list_workers(Transaction& transaction, const Settings& settings);

}  // namespace lochan::queue
