#include "server/housekeeping.h"

#include <condition_variable>
#include <format>

#include "base/log.h"
#include "catalog/readers.h"
#include "pipelines/checks.h"

namespace lochan::server {
namespace {

constexpr std::chrono::hours sweep_interval{1};

void sweep(Services& services) {
  services.queries.expire_results(services.metastore);
  pipelines::expire_staged_snapshots(services.metastore, services.lake.store);
  services.metastore.write([&](Transaction& t) { catalog::forget_reads_before(t, services.settings.reads_keep_days); });
  // A query that began before the table was deleted may still be reading it.
  catalog::purge_dropped_tables(services.metastore, services.lake.store, iso_in(-services.settings.query_timeout));
}

}  // namespace

std::jthread start_housekeeping(Services& services) {
  return std::jthread([&services](const std::stop_token& stop) {
    const Seconds lease = services.settings.lease;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    Time last_round = now();
    Time awake_since = last_round;
    Time next_sweep = last_round;
    while (!stop.stop_requested()) {
      // When the whole machine has slept, the workers have had no chance to be heard.
      if (now() - last_round > lease / 2) awake_since = now();
      try {
        if (now() - awake_since > lease) services.dispatcher.lose_workers_silent_since(iso_in(-lease));
        if (now() >= next_sweep) {
          next_sweep = now() + sweep_interval;
          sweep(services);
        }
      } catch (...) {
        log_error(std::format("Housekeeping failed: {}", current_error().what()));
      }
      last_round = now();
      pause.wait_for(lock, stop, lease / 6, [] { return false; });
    }
  });
}

}  // namespace lochan::server
