#include "server/housekeeping.h"

#include <condition_variable>
#include <format>

#include "base/log.h"
#include "catalog/readers.h"
#include "catalog/retention.h"
#include "catalog/undo.h"
#include "pipelines/checks.h"
#include "queue/care.h"

namespace lochan::server {
namespace {

void sweep(Services& services) {
  services.queries.expire_results(services.metastore);
  pipelines::expire_staged_snapshots(services.metastore);
  services.metastore.write([&](Transaction& t) { catalog::forget_reads_before(t, services.settings.reads_keep_days); });
  const Settings& settings = services.settings;
  services.metastore.write(
      [&](Transaction& t) { catalog::expire_tables(t, settings.expiries_per_sweep_max, settings.undo_days); });
  catalog::purge_what_is_due(services.lake);
}

}  // namespace

std::jthread start_housekeeping(Services& services) {
  return std::jthread([&services](const std::stop_token& stop) {
    const Settings& settings = services.settings;
    const Seconds lease = settings.lease;
    const Seconds tick = std::min({lease / 6, settings.sweep_interval, settings.care_delay.value_or(lease)});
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
          next_sweep = now() + std::chrono::duration_cast<std::chrono::microseconds>(settings.sweep_interval);
          sweep(services);
        }
        services.metastore.write([&](Transaction& t) { queue::start_due_care(t, settings); }, metastore::Flush::later);
      } catch (...) {
        log_error(std::format("Housekeeping failed: {}", current_error().what()));
      }
      last_round = now();
      pause.wait_for(lock, stop, tick, [] { return false; });
    }
  });
}

}  // namespace lochan::server
