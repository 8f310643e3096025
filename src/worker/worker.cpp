#include "worker/worker.h"

#include <cstdlib>
#include <format>
#include <thread>

#include "base/ids.h"
#include "base/log.h"
#include "protocol/errors.h"
#include "worker/job.h"
#include "worker/watchdog.h"

namespace lochan::worker {
namespace {

constexpr Seconds claim_wait{50};
constexpr Seconds pause_after_failure{0.2};
// A conflict means that someone else has committed, so those who race for one table all get through in the end.
constexpr int tries_max = 50;

// Other threads may be deep in a query, so nothing is unwound. The server ends what they held.
[[noreturn]] void give_up(std::string_view why) {
  log_error(std::format("The worker is stopping: {}", why));
  std::_Exit(exit_restart);
}

// Repeats `step` for ever, riding out a server that does not answer.
template <typename Step>
[[noreturn]] void keep_doing(const Step& step) {
  while (true) {
    try {
      step();
    } catch (...) {
      const Error error = current_error();
      if (error.kind() == ErrorKind::lease_lost || error.kind() == ErrorKind::unauthenticated) give_up(error.what());
      log_error(error.what());
      std::this_thread::sleep_for(pause_after_failure);
    }
  }
}

void try_job(Job& job, bool is_short_of_memory) {
  job.begin_try();
  if (is_short_of_memory) job.session().use_one_thread();
  const std::string& work = text_of(job.order, "work");
  if (work == "task") {
    run_task(job);
  } else if (work == "deploy") {
    run_deploy(job);
  } else if (job.order.contains("maintenance")) {
    run_maintenance(job);
  } else if (text_of(job.order, "kind") == "external") {
    run_external(job);
  } else if (text_of(job.order, "kind") == "ingest") {
    run_ingest(job);
  } else if (text_of(job.order, "kind") == "load") {
    run_load(job);
  } else {
    run_query(job);
  }
}

void run_job(Job& job) {
  bool is_short_of_memory = job.resources.settings.query_threads == 1;
  for (int tries = 1;; ++tries) {
    try {
      try_job(job, is_short_of_memory);
      return;
    } catch (...) {
      const Error error = job.stop_reason().value_or(current_error());
      const bool may_work_next_time =
          error.kind() == ErrorKind::commit_conflict ||
          (error.kind() == ErrorKind::out_of_memory && !std::exchange(is_short_of_memory, true));
      if (may_work_next_time && tries < tries_max && !job.may_have_committed()) {
        std::this_thread::sleep_for(std::chrono::microseconds(random_positive() % (tries * 4000L)));
        continue;
      }
      if (error.kind() == ErrorKind::internal) log_error(error.what());
      job.finish({{"error", protocol::error_to_json(error)}});
      return;
    }
  }
}

[[noreturn]] void serve_slot(const Identity& identity, Resources& resources, Watchdog& watchdog, int slot,
                             const std::filesystem::path& spill_folder) {
  const Settings& settings = resources.settings;
  std::optional<engine::Engine> engine;
  try {
    engine.emplace(engine::Limits{.memory_bytes = settings.query_memory_bytes,
                                  .spill_bytes = settings.query_spill_bytes,
                                  .threads = settings.query_threads,
                                  .spill_folder = spill_folder / std::to_string(slot)},
                   resources.store, resources.manifests);
  } catch (...) {
    give_up(current_error().what());
  }
  Link link(identity);
  keep_doing([&] {
    Json order = link.poll("claim", {{"slot", slot}}, claim_wait);
    if (order.is_null()) return;
    Job job(resources, *engine, link, std::move(order));
    const Watchdog::Watch watch(watchdog, job);
    try {
      run_job(job);
    } catch (const Error& error) {
      // The server has ended this work already; the worker itself is still wanted.
      if (error.kind() != ErrorKind::lease_lost) throw;
    }
  });
}

}  // namespace

void run(const Identity& identity, const Settings& settings, const std::filesystem::path& spill_folder) {
  storage::Mounts store(storage::local_store(), settings.storage_cache_bytes);
  Resources resources{.settings = settings,
                      .store = store,
                      .manifests = iceberg::ManifestCache(),
                      .scratch_folder = "file://" + spill_folder.string()};
  Watchdog watchdog;
  Link link(identity);
  std::vector<std::string> cancelled;
  const auto beat = [&](Seconds wait) {
    cancelled =
        texts_of(link.poll("heartbeat", {{"slots", settings.worker_slots}, {"known", cancelled}}, wait), "cancel");
    watchdog.set_cancelled(cancelled);
  };
  std::filesystem::create_directories(spill_folder);
  beat({});  // The first registers the worker, which claims need.

  for (int slot = 0; slot < settings.worker_slots; ++slot) {
    std::thread([&, slot] { serve_slot(identity, resources, watchdog, slot, spill_folder); }).detach();
  }
  std::thread([&] { keep_doing([&] { beat(settings.renew); }); }).detach();
  watchdog.run(identity, settings);
  give_up("a query would not stop.");
}

}  // namespace lochan::worker
