#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "worker/job.h"

namespace lochan::worker {

// Stops jobs that are cancelled, out of time, or too large for the worker, and tells the server how far the slow ones
// have come.
class Watchdog {
 public:
  // Keeps a job under watch while it exists.
  class Watch {
   public:
    Watch(Watchdog& watchdog, Job& job);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

   private:
    Watchdog& watchdog_;
    Job& job_;
  };

  // The server has answered a heartbeat, with the leases that it wants cancelled.
  void take_heartbeat(std::vector<std::string> cancelled);

  // Returns only when the process must end, with the reason.
  std::string run(Identity& identity, const Settings& settings);

 private:
  struct Times {
    Deadline limit;
    Deadline next_report;
    std::optional<Deadline> kill;
    std::size_t log_bytes_sent = 0;
  };
  struct Message {
    std::string lease;
    std::string_view action;
    Json body;
  };

  std::optional<Message> inspect(Job& job, Times& times, const Settings& settings, Seconds lease) const;
  bool fits_in_memory(const Settings& settings);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Job*, Times> jobs_;
  std::vector<std::string> cancelled_;
  Deadline heard_at_ = std::chrono::steady_clock::now();
  std::optional<Deadline> memory_due_;  // By when a stop for memory must have helped.
};

}  // namespace lochan::worker
