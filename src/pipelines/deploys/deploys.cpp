#include "pipelines/deploys/deploys.h"

#include <algorithm>
#include <format>

#include "base/codec.h"
#include "base/error.h"
#include "base/invariant.h"
#include "base/text.h"
#include "metastore/stores/deploys/deployments.h"
#include "metastore/stores/deploys/deploys.h"
#include "pipelines/deploys/ci_deploys.h"
#include "pipelines/deploys/deployments.h"
#include "pipelines/deploys/repositories.h"
#include "pipelines/deploys/repository_access.h"
#include "pipelines/deploys/review.h"
#include "pipelines/deploys/versions.h"
#include "pipelines/jobs/starts.h"
#include "project/lines.h"

namespace lochan::pipelines {
namespace {

using model::DeployKind;
using model::DeployRecord;
using model::DeployStatus;

constexpr Seconds deploy_time_limit_min{900};

DeployRecord new_deploy(const Actor& actor, const DeployId& id, const std::string& repository, DeployKind kind) {
  return {{.id = id, .repository = repository, .kind = kind, .principal_id = actor.caller.id, .created_at = now()},
          actor.environment.id};
}

void queue_deploy(Transaction& transaction, const Actor& actor, const DeployRecord& deploy,
                  model::DeployContext context) {
  stores::insert(transaction, deploy);
  queue::enqueue(transaction, actor, queue::WorkKind::deploy, WorkId(deploy.id), {.deploy = std::move(context)});
}

DeployRecord unfinished_deploy(Transaction& transaction, const queue::Work& work) {
  DeployRecord deploy = stores::get(transaction, DeployId(work.id));
  invariant(!deploy.finished_at, "a deploy that has ended has no work");
  return deploy;
}

void fail_deploy(DeployRecord& deploy, std::string_view message) {
  deploy.status = DeployStatus::failed;
  deploy.error_message = message;
}

// A deploy learns its line only from the project, so its base is that of the first line.
bool was_overtaken(Transaction& transaction, const DeployRecord& deploy, const std::string& line) {
  const auto current = stores::find_deployment(transaction, deploy.environment_id, line);
  if (line != deploy.repository) return current && current->updated_at > deploy.started_at;
  return (current ? current->project_version_id : ProjectVersionId()) != deploy.base_version_id;
}

const char* event_of_success(DeployKind kind) {
  switch (kind) {
    case DeployKind::dry_run:
      return "DEPLOY_DRY_RUN";
    case DeployKind::rollback:
      return "ROLLED_BACK";
    case DeployKind::build:
      return "BUILD_RECORDED";
    case DeployKind::deploy:
      break;
  }
  return "DEPLOYED";
}

// Does what a deploy that has passed its review is for.
void take_effect(Transaction& transaction, const Actor& actor, DeployRecord& deploy, const work::ProjectRead& read) {
  const std::string& line = deploy.repository;
  AuditDetail detail = {
      {"deploy_id", deploy.id}, {"repository", line}, {"commit_sha", text_or_null(deploy.resolved_sha)}};
  if (deploy.kind != DeployKind::dry_run) {
    invariant(!read.code.code_uri.empty(), "the code of a project version has been archived");
    deploy.project_version_id = deploy.kind == DeployKind::rollback
                                    ? deploy.rollback_to_project_version_id
                                    : record_version(transaction, actor, line, read.code, read.manifest, read.lineage);
    detail["project_version_id"] = deploy.project_version_id;
  }
  if (deploy.kind == DeployKind::deploy || deploy.kind == DeployKind::rollback)
    make_current(transaction, actor, line, deploy.project_version_id, read.manifest, read.lineage);
  actor.audit(transaction, event_of_success(deploy.kind), {}, detail);
  if (deploy.kind != DeployKind::deploy) return;
  if (may_start_jobs(transaction, deploy.id)) {
    start_jobs_on_deploy(transaction, actor, line);
    return;
  }
  for (const project::Job& job : read.manifest.jobs) {
    if (job.on_deploy)
      deploy.outcome.warnings.push_back(
          std::format("The job {} was not started, since the trust rule lacks start_on_deploy_jobs.", job.name));
  }
}

// Decides a deploy whose project was read.
void conclude(Transaction& transaction, const Actor& actor, DeployRecord& deploy, const work::ProjectRead& read) {
  deploy.resolved_sha = read.code.commit_sha;
  Review review(transaction, actor, deploy, read);
  if (const Texts problems = review.problems(); !problems.empty()) {
    fail_deploy(deploy,
                std::format("The project has {}:\n{}", counted(std::ssize(problems), "problem"), join(problems, "\n")));
    deploy.outcome = {.warnings = read.warnings, .problems = problems};
  } else if (const std::string objection = ci_objection(transaction, deploy); !objection.empty()) {
    fail_deploy(deploy, objection);
  } else if (deploy.kind == DeployKind::deploy && was_overtaken(transaction, deploy, review.line())) {
    fail_deploy(deploy,
                "Another deploy of this repository finished first. Look at what is deployed, then deploy again.");
  } else {
    deploy.status = DeployStatus::succeeded;
    deploy.repository = review.line();
    deploy.outcome = review.changes();
    deploy.outcome.unit_tests = read.unit_tests;
    take_effect(transaction, actor, deploy, read);
  }
}

ProjectVersionId version_to_return_to(Transaction& transaction, const Actor& actor, const api::SubmitDeploy& request,
                                      const DeployRecord& deploy) {
  const std::string sha = to_lower(request.to_sha);
  if (sha.empty() != request.to_previous) throw Error(ErrorKind::invalid, "Give either to_sha or to_previous.");
  const auto last_version = [&](const auto& choice) {
    return stores::last_deployed_version(transaction, deploy.environment_id, deploy.repository, choice);
  };
  if (ProjectVersionId found = sha.empty() ? last_version(deploy.base_version_id) : last_version(sha)) return found;
  throw Error(ErrorKind::not_found,
              sha.empty()
                  ? std::format("No other version of it has been deployed in '{}'.", actor.environment.name)
                  : std::format("The commit {} has never been deployed in '{}'.", excerpt(sha), actor.environment.name),
              "`lochan deploys list` shows the full SHAs of those that have.");
}

DeployId roll_back(Transaction& transaction, const Actor& actor, const api::SubmitDeploy& request) {
  const std::string line = line_named(transaction, actor.environment, request.repository);
  DeployRecord deploy = new_deploy(actor, DeployId::make(), line, DeployKind::rollback);
  deploy.base_version_id = current_version_id(transaction, actor.environment, line);
  const model::ProjectVersion version =
      require_version(transaction, actor, version_to_return_to(transaction, actor, request, deploy));
  deploy.rollback_to_project_version_id = version.id;
  conclude(transaction, actor, deploy,
           {.code = static_cast<const model::ProjectCode&>(version),
            .manifest = version.manifest,
            .lineage = lineage_of_version(transaction, version.id, version.manifest)});
  deploy.started_at = deploy.finished_at = now();
  stores::insert(transaction, deploy);
  return deploy.id;
}

}  // namespace

DeployId submit_deploy(Transaction& transaction, const Actor& actor, const api::SubmitDeploy& request) {
  const model::Repository repository =
      require_repository(transaction, project::Line::parse(request.repository).repository);
  if (request.kind == api::AskedDeployKind::rollback) return roll_back(transaction, actor, request);
  // A script's unset variable must not deploy the default.
  if (request.ref == "") throw Error(ErrorKind::invalid, "The ref is empty.", "Leave it out to deploy the default.");
  const DeployKind kind = request.kind == api::AskedDeployKind::dry_run ? DeployKind::dry_run : DeployKind::deploy;
  DeployRecord deploy = new_deploy(actor, DeployId::make(), repository.name, kind);
  deploy.requested_ref = request.ref.value_or(repository.default_ref.empty() ? "HEAD" : repository.default_ref);
  queue_deploy(transaction, actor, deploy, {.given = request.given});
  return deploy.id;
}

void submit_build(Transaction& transaction, const Actor& actor, const DeployId& id, const api::SubmitBuild& request) {
  const std::string repository = project::Line::parse(request.repository).repository;
  check_repository_name(repository);
  DeployRecord deploy =
      new_deploy(actor, id, repository, request.tested_assets ? DeployKind::dry_run : DeployKind::build);
  if (request.is_deployed_code) {
    const std::string line = line_named(transaction, actor.environment, request.repository);
    const ProjectVersionId deployed = current_version_id(transaction, actor.environment, line);
    if (!deployed)
      throw Error(ErrorKind::not_found,
                  std::format("The repository '{}' is not deployed in '{}'.", line, actor.environment.name),
                  "Deploy it with `lochan deploy`.");
    deploy.requested_ref = deployed.text();
  }
  queue_deploy(
      transaction, actor, deploy,
      {.given = request.given, .rereads_deployed = request.is_deployed_code, .tested_assets = request.tested_assets});
}

queue::Started Deploys::start(Transaction& transaction, const Actor& actor, const queue::Work& work) {
  DeployRecord deploy = unfinished_deploy(transaction, work);
  const model::Environment& environment = actor.environment;
  actor.caller.require(Action::deploy, actor.scope());  // The right may have gone while the deploy waited.
  if (const std::string objection = ci_objection(transaction, deploy); !objection.empty())
    throw Error(ErrorKind::denied, objection);
  const model::DeployContext context = work.context.deploy.value_or(model::DeployContext());
  work::Deploy order{.ref = deploy.requested_ref,
                     .environment = environment.name,
                     .repository = deploy.repository,
                     .given = context.given,
                     .tested_assets = context.tested_assets,
                     // A branch lets its maker run SQL, but not reach other hosts from the workers.
                     .may_download = actor.caller.may(Action::deploy, actor.on({}).scope())};
  if (context.rereads_deployed) {
    order.source = model::ProjectCode(require_version(transaction, actor, ProjectVersionId(deploy.requested_ref)));
  } else if (deploy.kind == DeployKind::build || context.tested_assets) {
    order.source = work::UploadedFolder{scratch_.of(environment).upload(work.id.text())};
  } else {
    order.source = repository_access(transaction, environment, settings_, key_,
                                     require_repository(transaction, deploy.repository));
  }
  if (deploy.kind != DeployKind::dry_run)
    order.code_folder = std::format("{}/_artifacts/code/{}", environment.storage_root, deploy.repository);
  deploy.status = DeployStatus::running;
  deploy.started_at = now();
  deploy.base_version_id = current_version_id(transaction, environment, deploy.repository);
  stores::save(transaction, deploy);
  return {.order = std::move(order), .time_limit = std::max(settings_.query_timeout, deploy_time_limit_min)};
}

void Deploys::finish(Transaction& transaction, const Actor& actor, const queue::Work& work,
                     const work::Report& report) {
  DeployRecord deploy = unfinished_deploy(transaction, work);
  if (const auto* read = std::get_if<work::ProjectRead>(&report.outcome)) {
    invariant(deploy.status == DeployStatus::running, "only a deploy that has started can have read its project");
    conclude(transaction, actor, deploy, *read);
  } else if (const auto* failed = std::get_if<work::Failed>(&report.outcome)) {
    fail_deploy(deploy, trim(failed->error.detail + ' ' + failed->error.hint));
  } else {
    throw Error(ErrorKind::invalid, "The report is not that of a deploy.");
  }
  deploy.finished_at = now();
  stores::save(transaction, deploy);
  transaction.after_commit(
      [scratch = scratch_.of(actor.environment), id = work.id.text()] { scratch.store.discard(scratch.upload(id)); });
}

}  // namespace lochan::pipelines
