#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "worker/job.h"

namespace lochan::worker {

// Stops jobs that are cancelled or out of time, and tells the server how far the slow ones have come.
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

  // The leases that the server wants cancelled, as of now.
  void set_cancelled(std::vector<std::string> leases);

  // Returns only when a job has ignored its stop for the grace period, after which the process must end.
  void run(const Identity& identity, const Settings& settings);

 private:
  struct Times {
    Deadline limit;
    Deadline next_report;
    std::optional<Deadline> kill;
  };
  struct Message {
    std::string lease;
    const char* action;
    Json body;
  };

  std::optional<Message> inspect(Job& job, Times& times, const Settings& settings) const;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Job*, Times> jobs_;
  std::vector<std::string> cancelled_;
};

}  // namespace lochan::worker
