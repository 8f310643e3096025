#include "worker/job.h"

#include <format>
#include <thread>
#include "base/ids.h"

namespace lochan::worker {

Job::Job(Resources& shared, engine::Engine& engine, Link& link, Json work_order)
    : resources(shared), order(std::move(work_order)), lease(text_of(order, "lease")), engine_(engine), link_(link) {
  const Json& place = order["storage"];
  resources.store.mount({.root = text_of(place, "root"),
                         .options = iceberg::text_map_of(place, "options"),
                         .fault = text_of(place, "fault")});
}

Job::~Job() {
  for (const std::string& folder : temporary_folders_) resources.store.discard_below(folder);
}

std::string Job::temporary_folder() {
  return temporary_folders_.emplace_back(resources.scratch_folder + '/' + new_id());
}

void Job::name_target(const TableName& table, bool must_exist) {
  named_target_ = {{"table", table.dotted()}, {"must_exist", must_exist}};
}

Json Job::resolve(Json request) {
  if (!named_target_.is_null()) request["named_target"] = named_target_;
  return link_.call(lease, "resolve", request);
}

void Job::begin_try() {
  check_not_stopped();
  const std::scoped_lock lock(mutex_);
  session_.emplace(engine_);
}

void Job::finish(Json report) {
  const bool has_change = report.contains("change");
  if (has_change) check_not_stopped();
  if (!named_target_.is_null()) report["named_target"] = named_target_;
  if (!log_.empty()) report["log"] = log_;
  // Work can end only once, so asking again is safe. Past the lease the server will have ended it for us.
  const Deadline give_up = deadline_in(resources.settings.lease);
  for (Seconds pause{0.05};; pause = std::min(pause * 2, Seconds(2))) {
    try {
      link_.call(lease, "finish", report);
      may_have_committed_ = may_have_committed_ || has_change;
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unreachable) throw;
      may_have_committed_ = may_have_committed_ || has_change;
      if (std::chrono::steady_clock::now() > give_up) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

void Job::log(std::string_view line) { log_ += std::format("{} {}\n", iso_now(), line); }

void Job::stop(const Error& reason) {
  const std::scoped_lock lock(mutex_);
  if (!stop_reason_) stop_reason_ = reason;
  if (session_) session_->interrupt();
}

std::optional<Error> Job::stop_reason() const {
  const std::scoped_lock lock(mutex_);
  return stop_reason_;
}

void Job::check_not_stopped() const {
  if (const auto reason = stop_reason()) throw Error(*reason);
}

void Job::set_progress(double fraction, Json detail) {
  const std::scoped_lock lock(mutex_);
  progress_ = fraction;
  progress_detail_ = std::move(detail);
}

Json Job::progress_detail() const {
  const std::scoped_lock lock(mutex_);
  return progress_detail_;
}

std::optional<double> Job::progress() const {
  if (const double set = progress_; set >= 0) return set;
  const std::scoped_lock lock(mutex_);
  return session_ ? session_->progress() : std::nullopt;
}

}  // namespace lochan::worker
