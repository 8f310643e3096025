#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>

#include "base/clock.h"

namespace lochan::metastore {

// Wakes long polls when the state that they wait on changes, so that nothing polls on a timer.
class Signals {
 public:
  // Make one before looking at the state, so that no change falls between the look and the wait.
  class Watch {
   public:
    Watch(Signals& signals, const std::string& topic);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    // True if the topic was signalled since the last call; false at the deadline or once the signals are closed.
    bool wait_until(Deadline deadline);

   private:
    friend class Signals;
    Signals& signals_;
    std::multimap<std::string, Watch*>::iterator entry_;
    std::condition_variable wake_;
    bool signalled_ = false;
  };

  void signal(const std::string& topic);
  void signal_all();
  void close();
  bool is_closed();

 private:
  std::mutex mutex_;
  std::multimap<std::string, Watch*> watches_;
  bool closed_ = false;
};

}  // namespace lochan::metastore
