// Stops a session's queries once they have cost too much.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "engine/duck/state.h"

namespace lochan::engine::refresh {

class Budget {
 public:
  // `is_spent` is called from another thread. From its first true on, every query of the session is interrupted.
  Budget(SessionState& session, std::function<bool()> is_spent);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() { end(); }

  // Leaves the session ready for its next query. Returns whether the budget had run out.
  bool end();

 private:
  SessionState& session_;
  std::atomic<bool> has_run_out_ = false;
  std::jthread timer_;
};

}  // namespace lochan::engine::refresh
