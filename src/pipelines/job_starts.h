// What the triggers of jobs share. A start is {trigger, requested_at, requested_by, principal_id, scheduled_for,
// missed, merged}.
#pragma once

#include "pipelines/jobs.h"

namespace lochan::pipelines {

catalog::Environment environment_of_job(Transaction& transaction, const Json& job);
// One that nobody asked for, which the deployment's service account makes.
Json automatic_start(std::string_view trigger, Time time);
Json keep_waiting(Transaction& transaction, const Json& job, const Json& start);
void audit_start(Transaction& transaction, std::string_view event, const Json& job, const Json& start,
                 const Json& more);

// Takes each job with `freshness` a step further, if one is due.
void keep_jobs_fresh(Transaction& transaction, const Settings& settings, Time time);

// SQL that is true for a job `j` that may start by itself now.
inline constexpr std::string_view may_start_by_itself =
    "NOT is_paused AND EXISTS (SELECT 1 FROM deployments AS d JOIN principals AS p ON p.id = run_as WHERE "
    "d.environment_id = j.environment_id AND d.repository = j.repository AND p.is_active)";

}  // namespace lochan::pipelines
