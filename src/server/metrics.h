#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "base/settings.h"
#include "metastore/metastore.h"

namespace lochan::server {

// Thread-safe.
class Metrics {
 public:
  // `route` is a declared path, so that the number of series is bounded.
  void count_request(std::string_view method, std::string_view route, int status, Seconds taken);
  // In Prometheus's text format: this server's requests and resources, and the state of the whole instance.
  std::string text(Transaction& transaction, const Settings& settings);

 private:
  static constexpr std::array bounds_seconds{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0};

  struct Timing {
    std::array<std::int64_t, bounds_seconds.size()> within{};
    std::int64_t count = 0;
    double seconds = 0;
    std::map<int, std::int64_t> by_status;
  };

  std::string request_text();

  std::mutex mutex_;
  std::map<std::pair<std::string_view, std::string_view>, Timing> by_route_;
};

}  // namespace lochan::server
