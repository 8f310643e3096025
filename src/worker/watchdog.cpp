#include "worker/watchdog.h"

#include <algorithm>
#include <format>

#include "base/log.h"
#include "protocol/errors.h"

namespace lochan::worker {
namespace {

// DuckDB forgets an interruption when a new statement starts, so a stop is repeated at this pace.
constexpr Seconds tick{0.1};
constexpr Seconds report_interval{0.3};

Seconds time_limit(const Job& job) { return Seconds(job.order["timeout_seconds"].get<double>()); }

}  // namespace

Watchdog::Watch::Watch(Watchdog& watchdog, Job& job) : watchdog_(watchdog), job_(job) {
  const std::scoped_lock lock(watchdog_.mutex_);
  watchdog_.jobs_[&job] = {.limit = deadline_in(time_limit(job)), .next_report = deadline_in(report_interval)};
  if (watchdog_.jobs_.size() == 1) watchdog_.changed_.notify_one();
}

Watchdog::Watch::~Watch() {
  const std::scoped_lock lock(watchdog_.mutex_);
  watchdog_.jobs_.erase(&job_);
}

void Watchdog::set_cancelled(std::vector<std::string> leases) {
  const std::scoped_lock lock(mutex_);
  cancelled_ = std::move(leases);
  changed_.notify_one();
}

std::optional<Watchdog::Message> Watchdog::inspect(Job& job, Times& times, const Settings& settings) const {
  const Deadline time = std::chrono::steady_clock::now();
  if (std::ranges::contains(cancelled_, job.lease)) job.stop(Error(ErrorKind::cancelled, "It was cancelled."));
  if (time >= times.limit) {
    job.stop(Error(ErrorKind::timeout, std::format("It ran past its time limit of {} s.", time_limit(job).count()),
                   std::format("Make it quicker, or raise {} or the asset's `timeout`.",
                               job.order.contains("connection") ? "LOCHAN_INGEST__TIMEOUT_SECONDS"
                                                                : "LOCHAN_QUERY_LIMITS__TIMEOUT_SECONDS")));
  }
  if (const auto reason = job.stop_reason()) {
    if (!times.kill) times.kill = deadline_in(settings.kill_grace);
    if (time >= *times.kill) return Message{job.lease, "finish", {{"error", protocol::error_to_json(*reason)}}};
  }
  const auto progress = time >= times.next_report ? job.progress() : std::nullopt;
  if (!progress) return std::nullopt;
  times.next_report = deadline_in(report_interval);
  return Message{
      job.lease,
      "progress",
      {{"permille", static_cast<int>(std::clamp(*progress, 0.0, 1.0) * 1000)}, {"detail", job.progress_detail()}}};
}

void Watchdog::run(const Identity& identity, const Settings& settings) {
  Link link(identity);
  for (bool is_stuck = false; !is_stuck;) {
    std::vector<Message> messages;
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return !jobs_.empty(); });
      changed_.wait_for(lock, tick);
      for (auto& [job, times] : jobs_) {
        if (auto message = inspect(*job, times, settings)) messages.push_back(std::move(*message));
      }
    }
    for (const Message& message : messages) {
      try {
        link.call(message.lease, message.action, message.body);
        is_stuck = is_stuck || std::string_view(message.action) == "finish";
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::lease_lost) log_error(error.what());
      }
    }
  }
}

}  // namespace lochan::worker
