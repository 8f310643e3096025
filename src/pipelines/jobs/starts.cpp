#include "pipelines/jobs/starts.h"

#include <format>
#include "metastore/stores/access/sign_in.h"
#include "project/lines.h"

#include "base/invariant.h"
#include "metastore/stores/catalog/environments.h"
#include "metastore/stores/jobs/jobs.h"
#include "metastore/stores/runs/runs.h"
#include "pipelines/deploys/versions.h"
#include "pipelines/runs/start.h"
#include "queue/work.h"

namespace lochan::pipelines {
namespace {

using model::DeployedJob;
using model::JobStart;

// Writers take turns, so a backlog is worked off over several rounds.
constexpr std::int64_t starts_per_round_max = 50;

JobStart asked_start(const Actor& actor, model::Trigger trigger) {
  return {{.trigger = trigger, .requested_at = now(), .requested_by = actor.caller.name}, actor.caller.id};
}

void audit_start(Transaction& transaction, std::string_view event, const DeployedJob& job, const JobStart& start,
                 const AuditDetail& more) {
  AuditDetail detail = {{"job", job.name},          {"repository", job.repository},
                        {"trigger", start.trigger}, {"requested_by", text_or_null(start.requested_by)},
                        {"missed", start.missed},   {"scheduled_for", start.scheduled_for},
                        {"merged", start.merged}};
  detail.update(more);
  access::audit(transaction, event, start.principal_id,
                access::scope_of(stores::environment_of(transaction, job.environment_id)), detail);
}

JobStart merged_start(const JobStart& earlier, const JobStart& later) {
  const bool is_scheduled = later.trigger == model::Trigger::schedule;
  JobStart merged = is_scheduled ? later : earlier;
  if (is_scheduled && earlier.trigger == model::Trigger::schedule)
    merged.missed = earlier.missed.value_or(0) + later.missed.value_or(0) + 1;
  merged.requested_at = earlier.requested_at;
  merged.merged = earlier.merged + 1;
  return merged;
}

RunId begin_job_run(Transaction& transaction, const Actor& actor, const Settings& settings, const DeployedJob& job,
                    const JobStart& start) {
  const project::Job& spec = job.spec;
  return start_run(
      transaction, actor, settings,
      {.repository = job.repository,
       .selection =
           {.select = spec.select, .upstream = spec.upstream, .downstream = spec.downstream, .exclude = spec.exclude},
       .publish = spec.publish},
      {.job = job.name, .trigger = start.trigger, .scheduled_for = start.scheduled_for, .missed = start.missed});
}

// What allowed the start may have gone while it waited.
Actor starter_of(Transaction& transaction, const DeployedJob& job, const JobStart& start) {
  const model::Environment environment = stores::environment_of(transaction, job.environment_id);
  if (!start.principal_id) return bound_actor(transaction, environment, job.repository);
  Actor actor{.caller = access::Caller::load(transaction, start.principal_id), .environment = environment};
  const auto allows_it = [&](const model::TrustRule& rule) {
    return rule.enabled && rule.start_on_deploy_jobs && rule.principal_id == start.principal_id &&
           rule.environment_id == environment.id && rule.repository == project::Line::parse(job.repository).repository;
  };
  const bool is_trusted = start.trigger == model::Trigger::deploy && actor.caller.is_active &&
                          std::ranges::any_of(stores::trust_rules(transaction), allows_it);
  if (!is_trusted && !actor.caller.may(Action::run, actor.scope()))
    throw Error(ErrorKind::denied, "The requester is deactivated, or lacks the right RUN.");
  return actor;
}

void begin_waiting_start(Transaction& transaction, const Settings& settings, const DeployedJob& job) {
  if (!job.waiting) break_invariant("a job that waits has a start");
  const JobStart& start = *job.waiting;
  stores::update(transaction, job.id,
                 {{&DeployedJob::waiting, std::nullopt}, {&DeployedJob::waiting_since, std::nullopt}});
  try {
    begin_job_run(transaction, starter_of(transaction, job, start), settings, job, start);
  } catch (const Error& error) {
    if (!is_refusal_of_start(error)) throw;
    audit_dropped_start(transaction, job, start, error.what());
  }
}

}  // namespace

StartedJob start_job(Transaction& transaction, const Actor& actor, const Settings& settings, const DeployedJob& job) {
  const JobStart start = asked_start(actor, trigger_by(actor));
  if (stores::has_waiting_job(transaction, job.environment_id, job.repository) ||
      stores::active_run_id(transaction, BranchId(job.environment_id), job.repository))
    return {.waiting = keep_waiting(transaction, job, start)};
  return {.run_id = begin_job_run(transaction, actor, settings, job, start)};
}

void start_jobs_on_deploy(Transaction& transaction, const Actor& actor, const std::string& repository) {
  for (const DeployedJob& job : stores::list_jobs(transaction, actor.environment.id, repository)) {
    if (!job.spec.on_deploy) continue;
    keep_waiting(transaction, job, asked_start(actor, model::Trigger::deploy));
    transaction.signal(queue::scheduler_topic);
  }
}

void start_waiting_jobs(Transaction& transaction, const Settings& settings) {
  for (std::int64_t started = 0; started < starts_per_round_max; ++started) {
    const auto job = stores::next_job_to_start(transaction);
    if (!job) return;
    begin_waiting_start(transaction, settings, *job);
  }
}

api::WaitingStart keep_waiting(Transaction& transaction, const DeployedJob& job, const JobStart& start) {
  const JobStart waiting = job.waiting ? merged_start(*job.waiting, start) : start;
  stores::update(transaction, job.id,
                 {{&DeployedJob::waiting, waiting}, {&DeployedJob::waiting_since, waiting.requested_at}});
  const RunId active = stores::active_run_id(transaction, BranchId(job.environment_id), job.repository);
  if (active)
    audit_start(transaction, "JOB_START_WAITING", job, start,
                {{"waits_for_run_id", active}, {"merged", waiting.merged}});
  return {.cause = static_cast<const model::StartCause&>(waiting),
          .job = job.name,
          .waits_for_run_id = active,
          .message = active ? std::format("Run {} of this project is active; the job starts when it has ended.", active)
                            : "Another start of this project has waited longer; the job starts in its turn."};
}

JobStart automatic_start(model::Trigger trigger, Time time) { return {{.trigger = trigger, .requested_at = time}, {}}; }

Actor bound_actor(Transaction& transaction, const model::Environment& environment, const std::string& repository) {
  const PrincipalId account_id = bound_account_id(transaction, environment, repository);
  if (!account_id) throw Error(ErrorKind::conflict, "No run principal is bound.");
  return {.caller = access::Caller::load(transaction, account_id), .environment = environment};
}

bool is_refusal_of_start(const Error& error) {
  if (dynamic_cast<const BrokenInvariant*>(&error) != nullptr) return false;
  return error.kind() != ErrorKind::storage && error.kind() != ErrorKind::unreachable;
}

void audit_dropped_start(Transaction& transaction, const DeployedJob& job, const JobStart& start,
                         std::string_view reason, std::string_view upstream) {
  AuditDetail detail = {{"reason", reason}};
  if (!upstream.empty()) detail["upstream"] = upstream;
  audit_start(transaction, "JOB_START_DROPPED", job, start, detail);
}

}  // namespace lochan::pipelines
