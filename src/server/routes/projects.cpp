// Repositories, package indexes, deploys and what is deployed.
#include "metastore/stores/access/sign_in.h"
#include "metastore/stores/deploys/deployments.h"
#include "metastore/stores/deploys/repositories.h"
#include "pipelines/deploys/ci_deploys.h"
#include "pipelines/deploys/deployments.h"
#include "pipelines/deploys/deploys.h"
#include "pipelines/deploys/package_indexes.h"
#include "pipelines/deploys/repositories.h"
#include "pipelines/deploys/shown.h"
#include "pipelines/deploys/versions.h"
#include "project/lines.h"
#include "server/http/routes.h"

namespace lochan::server {
namespace {

Created<model::Repository> add_repository(Call& call, const api::AddRepository& request) {
  return {call.write([&](Transaction& t) {
    return pipelines::add_repository(t, call.actor.caller, call.services.settings, request);
  })};
}

std::vector<model::Repository> list_repositories(Call& call) { return call.read(stores::list_repositories); }

model::Repository show_repository(Call& call) {
  return call.read([&](Transaction& t) { return pipelines::require_repository(t, call.path.at("name")); });
}

model::Repository update_repository(Call& call, const api::UpdateRepository& changes) {
  return call.write([&](Transaction& t) {
    return pipelines::update_repository(t, call.actor.caller, call.services.settings, call.path.at("name"), changes);
  });
}

void remove_repository(Call& call) {
  call.write([&](Transaction& t) { pipelines::remove_repository(t, call.actor.caller, call.path.at("name")); });
}

Created<model::PackageIndex> add_index(Call& call, const api::AddPackageIndex& request) {
  return {call.write([&](Transaction& t) { return pipelines::add_package_index(t, call.actor.caller, request); })};
}

std::vector<model::PackageIndex> list_indexes(Call& call) { return call.read(stores::list_package_indexes); }

model::PackageIndex show_index(Call& call) {
  return call.read([&](Transaction& t) { return pipelines::require_package_index(t, call.path.at("name")); });
}

model::PackageIndex update_index(Call& call, const api::UpdatePackageIndex& changes) {
  return call.write([&](Transaction& t) {
    return pipelines::update_package_index(t, call.actor.caller, call.path.at("name"), changes);
  });
}

void remove_index(Call& call) {
  call.write([&](Transaction& t) { pipelines::remove_package_index(t, call.actor.caller, call.path.at("name")); });
}

api::Deploy await_deploy(const Call& call, const DeployId& id) {
  return call.await(
      id.text(), call.wait_deadline(),
      [&](Transaction& t) { return pipelines::show_deploy(t, call.actor, call.services.settings, id); },
      [](const api::Deploy& seen) { return seen.finished_at.has_value(); });
}

Accepted<api::Deploy> submit_deploy(Call& call, const api::SubmitDeploy& request) {
  const auto submit = [&](Transaction& t) {
    return call.actor.caller.has_ci_token ? pipelines::submit_ci_deploy(t, call.actor, call.key_id, request)
                                          : pipelines::submit_deploy(t, call.actor, request);
  };
  return {await_deploy(call, call.services.metastore.write(submit))};
}

Accepted<api::Deploy> submit_build(Call& call, const api::SubmitBuild& request) {
  const queue::Scratch scratch = call.services.scratch.of(call.actor.environment);
  check_repository_name(project::Line::parse(request.repository).repository);
  const DeployId id = DeployId::make();
  scratch.store.write(scratch.upload(id.text()), encode_text<api::WorkingFolder>(request),
                      storage::Durability::scratch);
  call.services.metastore.write([&](Transaction& t) { pipelines::submit_build(t, call.actor, id, request); });
  return {await_deploy(call, id)};
}

Listed<api::Deploy> list_deploys(Call& call, const api::ListDeploys& request) {
  return {call.read(
      [&](Transaction& t) { return pipelines::list_deploys(t, call.actor, request.repository, page_of(request)); })};
}

api::Deploy show_deploy(Call& call) {
  const DeployId id(call.path.at("deploy"));
  const auto is_its_own = [&](Transaction& t) {
    return stores::token_of_deploy(t, id).value_or(model::Token()).id == call.key_id;
  };
  if (call.actor.caller.has_ci_token && !call.read(is_its_own))
    throw Error(ErrorKind::not_found, "This CI token has queued no such deploy.");
  return await_deploy(call, id);
}

std::vector<model::Deployment> list_deployments(Call& call) {
  return call.read([&](Transaction& t) { return stores::list_deployments(t, call.actor.environment.id); });
}

std::string deployed_line(Transaction& transaction, const Call& call) {
  return pipelines::line_named(transaction, call.actor.environment, call.path.at("repository"));
}

void undeploy(Call& call) {
  call.write([&](Transaction& t) { pipelines::undeploy(t, call.actor, deployed_line(t, call)); });
}

model::Deployment bind_run_as(Call& call, const api::BindRunAs& request) {
  return call.write(
      [&](Transaction& t) { return pipelines::set_run_as(t, call.actor, deployed_line(t, call), request.principal); });
}

void clear_run_as(Call& call) {
  call.write([&](Transaction& t) { pipelines::set_run_as(t, call.actor, deployed_line(t, call), std::nullopt); });
}

api::ProjectVersion show_version(Call& call) {
  const ProjectVersionId id(call.path.at("version"));
  return call.read([&](Transaction& t) { return pipelines::show_version(t, call.actor, id); });
}

api::Orphans list_orphans(Call& call) {
  return call.read([&](Transaction& t) { return pipelines::list_orphans(t, call.actor); });
}

}  // namespace

std::vector<Route> project_routes() {
  using enum Action;
  const std::string repositories = api_path + "/repositories";
  const std::string indexes = api_path + "/package-indexes";
  const std::string& e = environment_path;
  const std::string run_as = e + "/deployments/{repository}/run-as";
  const Right follow_deploy(read_environment, deploy);
  return {
      {"POST", repositories, manage_repository, "Register a repository.", add_repository},
      {"GET", repositories, manage_repository, "List repositories.", list_repositories},
      {"GET", repositories + "/{name}", manage_repository, "Show a repository.", show_repository},
      {"PATCH", repositories + "/{name}", manage_repository, "Change a repository.", update_repository},
      {"DELETE", repositories + "/{name}", manage_repository, "Remove a repository.", remove_repository},
      {"POST", indexes, manage_package_index, "Register a package index.", add_index},
      {"GET", indexes, manage_package_index, "List package indexes.", list_indexes},
      {"GET", indexes + "/{name}", manage_package_index, "Show a package index.", show_index},
      {"PATCH", indexes + "/{name}", manage_package_index, "Change a package index.", update_index},
      {"DELETE", indexes + "/{name}", manage_package_index, "Remove a package index.", remove_index},
      {"POST",
       e + "/deploys",
       deploy,
       "Deploy a commit, try to, or roll back.",
       submit_deploy,
       {.waits = true, .takes_ci_token = true}},
      {"POST",
       e + "/builds",
       deploy,
       "Validate and record a working folder.",
       submit_build,
       {.body = Body::large_json, .waits = true, .on_branches = true}},
      {"GET", e + "/deploys", read_environment, "List deploys.", list_deploys},
      {"GET",
       e + "/deploys/{deploy}",
       follow_deploy,
       "Show or wait for a deploy.",
       show_deploy,
       {.waits = true, .takes_ci_token = true}},
      {"GET", e + "/deployments", read_environment, "List what is deployed.", list_deployments},
      {"DELETE", e + "/deployments/{repository}", deploy, "Remove a deployment.", undeploy},
      {"PUT", run_as, manage_environment, "Bind the service account that runs a deployment.", bind_run_as},
      {"DELETE", run_as, manage_environment, "Clear that binding.", clear_run_as},
      {"GET", e + "/project-versions/{version}", read_environment, "Show a project version.", show_version},
      {"GET", e + "/orphans", read_environment, "List tables that no deployment builds any more.", list_orphans},
  };
}

}  // namespace lochan::server
