#include "engine/refresh/budget.h"

#include <condition_variable>

namespace lochan::engine::refresh {

Budget::Budget(SessionState& session, std::function<bool()> is_spent)
    : session_(session), timer_([this, is_spent = std::move(is_spent)](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any stopped;
        // DuckDB forgets an interrupt when a query starts, so one is not enough.
        while (!stopped.wait_for(lock, stop, std::chrono::milliseconds(2), [&] { return stop.stop_requested(); })) {
          if (has_run_out_ || is_spent()) {
            has_run_out_ = true;
            session_.connection->Interrupt();
          }
        }
      }) {}

bool Budget::end() {
  if (timer_.request_stop()) {
    timer_.join();
    if (has_run_out_) session_.context().ClearInterrupt();
  }
  return has_run_out_;
}

}  // namespace lochan::engine::refresh
