// A job with `freshness` works in rounds: the stale repositories that it is built from run, one after another, and then
// the job itself. Its `round` is {started_at, runs, run_id} while one lasts, and {seconds} afterwards.
#include <algorithm>
#include <format>

#include "base/text.h"
#include "pipelines/job_starts.h"
#include "pipelines/runs.h"
#include "pipelines/supply.h"
#include "pipelines/versions.h"

namespace lochan::pipelines {
namespace {

// So that failing runs, and a bound that cannot be met, do not fill the machine and the history.
constexpr int rounds_per_period_max = 4;
constexpr Seconds lead_margin{2};  // For the scheduler's ticks.

Time after(Time time, Seconds span) { return time + std::chrono::duration_cast<Time::duration>(span); }

class FreshnessRound {
 public:
  FreshnessRound(Transaction& transaction, const Settings& settings, const Json& job, Time time)
      : transaction_(transaction),
        settings_(settings),
        job_(job),
        time_(time),
        spec_(project::job_from_json(job["spec"])),
        period_(spec_.freshness_seconds.value_or(0)),
        environment_(environment_of_job(transaction, job)),
        round_(job["round"]) {}

  void advance() {
    if (!round_.contains("runs") && !begin()) return;
    const Json before = job_["round"];
    while (!is_awaiting_run() && !round_["runs"].empty()) {
      if (!take(round_["runs"].front())) break;
      round_["runs"].erase(0);
    }
    if (round_["runs"].empty() && !is_awaiting_run()) {
      end();
    } else if (round_ != before) {
      transaction_.update("jobs", text_of(job_, "id"), {{"round", round_}});
    }
  }

 private:
  [[nodiscard]] bool is_own(const Json& run) const { return run["repository"] == job_["repository"]; }

  // The moment of the world that the stalest of them reflects.
  Time freshness_of(const Json& names) {
    Time oldest = time_;
    for (const Json& name : names) {
      const auto table = catalog::find_table(transaction_, environment_, name.get<std::string>());
      oldest = std::min(oldest, table ? parse_iso(text_or(table->row, "fresh_at")).value_or(Time()) : Time());
    }
    return oldest;
  }

  bool begin() {
    Json runs = supplying_runs(transaction_, environment_, text_of(job_, "repository"), selection_of_job(spec_));
    const Json& last = field(round_, "seconds");
    const Seconds lead = last.is_null() ? period_ / 2 : 1.5 * Seconds(last.get<double>()) + lead_margin;
    if (const Time due = after(freshness_of(runs.back()["select"]), period_ - lead); due > time_) {
      transaction_.update("jobs", text_of(job_, "id"), {{"fresh_due_at", to_iso(due)}});
      return false;
    }
    round_ = {{"started_at", to_iso(time_)}, {"runs", std::move(runs)}};
    return true;
  }

  void end() {
    const Time started = parse_iso(text_of(round_, "started_at")).value_or(time_);
    transaction_.update("jobs", text_of(job_, "id"),
                        {{"round", {{"seconds", Seconds(time_ - started).count()}}},
                         {"fresh_due_at", to_iso(after(started, period_ / rounds_per_period_max))}});
  }

  bool is_awaiting_run() {
    if (flag_of(round_, "awaits_job")) {
      return !transaction_
                  .row(
                      "SELECT id FROM jobs AS j WHERE id = ?1 AND (waiting_since IS NOT NULL OR EXISTS (SELECT 1 FROM "
                      "runs "
                      "WHERE finished_at IS NULL AND environment_id = j.environment_id AND repository = j.repository "
                      "AND job = j.name))",
                      {job_["id"]})
                  .is_null();
    }
    return !transaction_.row("SELECT id FROM runs WHERE id = ?1 AND finished_at IS NULL", {text_or(round_, "run_id")})
                .is_null();
  }

  // False if it must wait. A supplier that cannot run is passed over, and its last good tables are read.
  bool take(const Json& run) {
    const Json start = automatic_start("freshness", time_);
    if (is_own(run)) {
      keep_waiting(transaction_, job_, start);
      round_["awaits_job"] = true;
      return true;
    }
    const std::string& repository = text_of(run, "repository");
    if (after(freshness_of(run["select"]), period_ / rounds_per_period_max) > time_) return true;
    if (!active_run_id(transaction_, environment_.id, repository).empty()) return false;
    try {
      const std::string account_id = bound_account_id(transaction_, environment_, repository);
      if (account_id.empty()) throw Error(ErrorKind::conflict, "No run principal is bound.");
      const catalog::Actor actor{.caller = access::Caller::load(transaction_, account_id), .environment = environment_};
      round_["run_id"] = start_run(transaction_, actor, settings_, run, pick(start, {"trigger"}));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::storage || error.kind() == ErrorKind::unreachable) throw;
      audit_start(transaction_, "JOB_START_DROPPED", job_, start, {{"reason", error.what()}, {"upstream", repository}});
    }
    return true;
  }

  Transaction& transaction_;
  const Settings& settings_;
  const Json& job_;
  Time time_;
  project::Job spec_;
  Seconds period_;
  catalog::Environment environment_;
  Json round_;
};

}  // namespace

void keep_jobs_fresh(Transaction& transaction, const Settings& settings, Time time) {
  for (const Json& job : transaction.rows(
           std::format("SELECT * FROM jobs AS j WHERE fresh_due_at <= ?1 AND {} ORDER BY fresh_due_at, name",
                       may_start_by_itself),
           {to_iso(time)})) {
    FreshnessRound(transaction, settings, job, time).advance();
  }
}

}  // namespace lochan::pipelines
