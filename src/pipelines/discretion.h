#pragma once

#include <string>

#include "catalog/sight.h"

// What runs, deploys and project versions tell a reader who may not see every table whole. Each function takes a thing
// as an unrestricted reader would get it, and takes out the rest.
namespace lochan::pipelines {

// Whether the errors, counts and log of a task are free of anything hidden. `spec` is the task's.
bool sees_all_of_task(catalog::Sight& sight, const Json& spec);

void redact_task(Json& task);
void redact_refresh(Json& refresh);
void redact_check_result(Json& result);

void redact_selection(catalog::Sight& sight, Json& run);
void redact_manifest(catalog::Sight& sight, Json& manifest);
// What the deployer wrote themselves is no secret to them, so this is for other people's deploys.
void redact_deploy(catalog::Sight& sight, Json& deploy);

}  // namespace lochan::pipelines
