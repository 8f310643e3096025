#include <format>

#include "base/version.h"
#include "capture/steps.h"
#include "capture/tasks.h"
#include "metastore/sqlite/compaction.h"
#include "metastore/stores/catalog/running_work.h"
#include "pipelines/runs/erasure.h"
#include "pipelines/runs/tasks.h"
#include "protocol/work/row_offer.h"
#include "queries/streams.h"
#include "queue/leases.h"
#include "queue/table_access.h"
#include "server/http/routes.h"

// These serve Lochan's own workers, of the same release as the server. They are no part of the public API.
namespace lochan::server {
namespace {

WorkerId calling_worker(const Call& call) { return WorkerId(call.path.at("worker")); }
LeaseId called_lease(const Call& call) { return LeaseId(call.path.at("lease")); }

work::HeartbeatAnswer take_heartbeat(Call& call, const work::Heartbeat& beat) {
  const Settings& settings = call.services.settings;
  if (beat.facts.version != version()) {
    throw Error(ErrorKind::invalid,
                std::format("The server is Lochan {}, and this worker {}.", version(), beat.facts.version),
                "Run the same release on both.");
  }
  const Deadline deadline = std::min(call.wait_deadline(), deadline_in(settings.renew));
  return call.services.dispatcher.heartbeat(calling_worker(call), beat, deadline);
}

work::Nothing take_farewell(Call& call, const work::Farewell& farewell) {
  if (farewell.grace) {
    call.services.dispatcher.dismiss(calling_worker(call), deadline_in(*farewell.grace));
  } else {
    call.services.dispatcher.lose_worker(calling_worker(call));
  }
  return {};
}

work::ClaimAnswer claim_work(Call& call, const work::Claim& claim) {
  return {call.services.dispatcher.claim(calling_worker(call), claim.slot, call.wait_deadline(),
                                         call.request.has_client_left)};
}

work::Resolution resolve_for_work(Call& call, const work::Resolve& asked) {
  if (asked.request.is_late) pipelines::note_late_reads(call.services.lake, called_lease(call), asked.request.tables);
  return queue::resolve(call.services.lake, called_lease(call), asked);
}

work::FoundTargets resolve_targets_for_work(Call& call, const work::ResolveTargets& asked) {
  return queue::resolve_targets(call.services.lake, called_lease(call), asked.tables);
}

work::OpenUpload begin_upload_of_task(Call& call, const protocol::ArtifactManifest& manifest) {
  return queue::begin_upload(call.services.lake, called_lease(call), manifest, call.services.settings.artifacts);
}

work::Nothing set_staging_of_task(Call& call, const work::Staging& staging) {
  call.services.metastore.write(
      [&](Transaction& t) { stores::set_staging(t, queue::leased_work(t, called_lease(call)).id, staging.metadata); });
  return {};
}

work::Staging read_staging_of_task(Call& call) {
  return {
      call.read([&](Transaction& t) { return stores::staging_of(t, queue::leased_work(t, called_lease(call)).id); })};
}

// The worker asks again while it has not caught up, so that it notices being stopped.
work::CaptureAwaited await_capture_of_task(Call& call, const work::AwaitCapture& asked) {
  metastore::Signals::Watch watch(call.services.metastore.signals(), capture::captures_topic);
  work::CaptureAwaited answer = call.services.metastore.write([&](Transaction& t) {
    const queue::Leased leased(call.services.lake, t, called_lease(call));
    return capture::serve_capture_task(t, leased.actor, leased.work.context, asked.awaited);
  });
  if (!answer.caught_up_at) watch.wait_until(deadline_in(Seconds(1)));
  return answer;
}

work::ErasedHistory erase_history_for_work(Call& call) {
  Services& services = call.services;
  const std::int64_t unfinished = pipelines::erase_from_history(services.lake, services.scratch, called_lease(call));
  const bool is_log_empty = metastore::discard_old_pages(services.metastore.database());
  return {.unfinished_work = unfinished, .metastore_logs = is_log_empty ? 0 : 1};
}

work::Nothing take_progress(Call& call, const work::ProgressReport& report) {
  call.services.dispatcher.report_progress(called_lease(call), report);
  return {};
}

// The first is flushed, so that not even a loss of power keeps a query whose rows have left out of the audit log.
work::Nothing take_offer_of_rows(Call& call, const work::RowOffer& offer) {
  call.services.metastore.write(
      [&](Transaction& t) { queries::offer_rows(t, queue::leased_work(t, called_lease(call)), offer.so_far); },
      offer.is_first ? metastore::Flush::now : metastore::Flush::later);
  return {};
}

model::Settlement commit_step_of_work(Call& call, const work::Step& step) {
  queue::Dispatcher::Also save_state;
  if (const auto& state = step.capture) {
    save_state = [&saved = *state, has_changes = !step.tables.empty()](Transaction& t, const model::Work& work) {
      capture::save_capture(t, work, saved, has_changes);
    };
  }
  return call.services.dispatcher.commit(called_lease(call), step, save_state);
}

model::Settlement finish_work(Call& call, const work::Finish& finish) {
  return call.services.dispatcher.finish(called_lease(call), finish);
}

}  // namespace

std::vector<Route> worker_routes() {
  const std::string worker = api_path + "/workers/{worker}";
  const std::string lease = api_path + "/leases/{lease}";
  constexpr Audience workers = Audience::workers;
  constexpr RouteTraits waits{.waits = true};
  constexpr RouteTraits large{.body = Body::large_json};
  return {
      {"POST", worker + "/heartbeat", workers, "Stay alive, and wait for work to cancel.", take_heartbeat, waits},
      {"POST", worker + "/claim", workers, "Wait for work.", claim_work, waits},
      {"POST", worker + "/leave", workers, "Take no more work, and give back what does not end in time.", take_farewell,
       waits},
      {"POST", lease + "/resolve", workers, "Resolve tables as the work's principal.", resolve_for_work},
      {"POST", lease + "/resolve-targets", workers, "Resolve the tables that an ingest writes.",
       resolve_targets_for_work},
      {"POST", lease + "/begin-upload", workers, "Begin the upload of a task's artifact.", begin_upload_of_task, large},
      {"POST", lease + "/set-staging", workers, "Set the table that Spark may write.", set_staging_of_task, large},
      {"POST", lease + "/read-staging", workers, "Read the table that Spark has written.", read_staging_of_task},
      {"POST", lease + "/await-capture", workers, "Wait for a task's capture to catch up.", await_capture_of_task},
      {"POST", lease + "/erase-history", workers, "Erase a table's values from the history.", erase_history_for_work},
      {"POST", lease + "/progress", workers, "Report progress.", take_progress, large},
      {"POST", lease + "/offer-rows", workers, "Tell how much of a result is written.", take_offer_of_rows, large},
      {"POST", lease + "/commit", workers, "Commit a step of maintenance or of an ingest.", commit_step_of_work, large},
      {"POST", lease + "/finish", workers, "End the work, and commit what it wrote.", finish_work, large},
  };
}

}  // namespace lochan::server
