#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "connectors/source.h"

namespace lochan::sync {

// The connections of a run, opened as they are needed and shared by its tables. Thread-safe.
class Readers {
 public:
  Readers(connectors::Source& source, int count) : source_(source), count_(count) {}

  // Waits for a free reader.
  void use(const std::function<void(connectors::Connection&)>& work);
  // Ends what the readers do, and makes every later call throw the reason.
  void stop(const Error& reason);
  void check_not_stopped() const;
  [[nodiscard]] int count() const { return count_; }

 private:
  using List = std::list<std::unique_ptr<connectors::Connection>>;

  connectors::Source& source_;
  int count_;
  mutable std::mutex mutex_;
  std::condition_variable freed_;
  List idle_, busy_;
  std::optional<Error> stop_reason_;
};

// Calls `work` with 0 to count - 1 on that many threads. After a failure it starts no more, and throws the first.
void run_in_parallel(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& work);

}  // namespace lochan::sync
