#include "server/metrics.h"

#include <ctime>
#include <format>

#include "base/machine.h"
#include "queue/capacity.h"
#include "queue/work.h"
#include "server/scheduler.h"

namespace lochan::server {
namespace {

std::string family(std::string_view name, std::string_view type, std::string_view help, std::string_view samples) {
  return std::format("# HELP {0} {1}\n# TYPE {0} {2}\n{3}", name, help, type, samples);
}

std::string single(std::string_view name, std::string_view type, std::string_view help, const Json& value) {
  return family(name, type, help, std::format("{} {}\n", name, dump_json(value)));
}

std::string by_lane(std::string_view name, std::string_view help, const std::function<Json(std::string_view)>& value) {
  std::string samples;
  for (const std::string_view lane : {queue::interactive_lane, queue::pipeline_lane})
    samples += std::format("{}{{kind=\"{}\"}} {}\n", name, lane, dump_json(value(lane)));
  return family(name, "gauge", help, samples);
}

std::string instance_text(Transaction& transaction, const Settings& settings) {
  const queue::Capacity capacity(transaction, settings);
  const Json scheduler = scheduler_status(transaction, settings);
  const auto count = [&](std::string_view rows, Transaction::Values values = {}) {
    return transaction.row(std::format("SELECT count(*) AS n FROM {}", rows), values)["n"];
  };
  const auto gauge = [](std::string_view name, std::string_view help, const Json& value) {
    return single(name, "gauge", help, value);
  };
  return by_lane("lochan_workers", "Workers that are alive and take the kind.",
                 [&](auto lane) { return capacity.pool(lane).workers; }) +
         by_lane("lochan_slots", "Their slots for the kind.", [&](auto lane) { return capacity.pool(lane).slots; }) +
         by_lane("lochan_work_running", "Queries, deploys and tasks in a slot.",
                 [&](auto lane) { return count("work WHERE worker_id IS NOT NULL AND lane = ?1", {lane}); }) +
         by_lane("lochan_work_waiting", "Queries, deploys and tasks in the queue.",
                 [&](auto lane) { return count("work WHERE lease IS NULL AND lane = ?1", {lane}); }) +
         gauge("lochan_workers_lost", "Workers lost in the last hour.",
               count("workers WHERE NOT is_leaving AND lost_at > ?1", {iso_in(-std::chrono::hours(1))})) +
         gauge("lochan_scheduler_up", "1 if some server is scheduling.", scheduler["holder"].is_null() ? 0 : 1) +
         gauge("lochan_runs_active", "Runs that have not ended.", scheduler["active_runs"]) +
         gauge("lochan_jobs_failing", "Jobs whose last ended run failed.",
               count("jobs AS j WHERE (SELECT status FROM runs WHERE environment_id = j.environment_id AND repository "
                     "= j.repository "
                     "AND job = j.name AND status IN ('failed', 'succeeded') ORDER BY seq DESC LIMIT 1) = 'failed'")) +
         gauge("lochan_notifications_pending", "Notifications not yet delivered or given up.",
               count("notifications WHERE next_attempt_at IS NOT NULL"));
}

}  // namespace

void Metrics::count_request(std::string_view method, std::string_view route, int status, Seconds taken) {
  const std::scoped_lock lock(mutex_);
  Timing& timing = by_route_[{method, route}];
  ++timing.count;
  ++timing.by_status[status];
  timing.seconds += taken.count();
  for (std::size_t i = 0; i < bounds_seconds.size(); ++i)
    timing.within.at(i) += taken.count() <= bounds_seconds.at(i) ? 1 : 0;
}

std::string Metrics::request_text() {
  constexpr std::string_view total = "lochan_http_requests_total";
  constexpr std::string_view duration = "lochan_http_request_duration_seconds";
  std::string totals;
  std::string durations;
  const std::scoped_lock lock(mutex_);
  for (const auto& [route, timing] : by_route_) {
    const std::string labels = std::format(R"(method="{}",route="{}")", route.first, route.second);
    for (const auto& [status, count] : timing.by_status)
      totals += std::format("{}{{{},status=\"{}\"}} {}\n", total, labels, status, count);
    for (std::size_t i = 0; i < bounds_seconds.size(); ++i)
      durations +=
          std::format("{}_bucket{{{},le=\"{}\"}} {}\n", duration, labels, bounds_seconds.at(i), timing.within.at(i));
    durations += std::format("{0}_bucket{{{1},le=\"+Inf\"}} {2}\n{0}_count{{{1}}} {2}\n{0}_sum{{{1}}} {3}\n", duration,
                             labels, timing.count, timing.seconds);
  }
  return family(total, "counter", "Requests that this server has answered.", totals) +
         family(duration, "histogram", "Their time, with that of any wait that they asked for.", durations);
}

std::string Metrics::text(Transaction& transaction, const Settings& settings) {
  return request_text() + instance_text(transaction, settings) +
         single("process_resident_memory_bytes", "gauge", "This server's memory.", resident_bytes()) +
         single("process_cpu_seconds_total", "counter", "This server's processor time.",
                static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}

}  // namespace lochan::server
