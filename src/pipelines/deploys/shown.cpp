#include "pipelines/deploys/shown.h"

#include <format>

#include "base/error.h"
#include "base/text.h"
#include "catalog/tables/visibility.h"
#include "metastore/stores/deploys/deployments.h"
#include "metastore/stores/deploys/deploys.h"
#include "pipelines/deploys/versions.h"
#include "project/lines.h"
#include "queue/waiting.h"

namespace lochan::pipelines {
namespace {

// Returns how many there were.
std::size_t drop_unreadable(catalog::Visibility& visibility, Texts& tables) {
  return std::erase_if(tables, [&](const std::string& table) { return !visibility.reads(table); });
}

void redact_deploy(catalog::Visibility& visibility, api::Deploy& deploy) {
  if (visibility.reads_all()) return;
  if (auto& diff = deploy.diff) {
    deploy.hidden_adopted = drop_unreadable(visibility, diff->adopted);
    for (Texts* tables :
         {&diff->added, &diff->removed, &diff->materialization_changed, &diff->sql_changed, &diff->metadata_changed})
      drop_unreadable(visibility, *tables);
    diff->hints.clear();
  }
  std::erase_if(deploy.checks, [&](const model::DeployedCheck& check) {
    return !visibility.reads(check.name.substr(0, check.name.find('/')));
  });
  deploy.problems.clear();
  deploy.warnings.clear();
  deploy.lost_columns.clear();
  deploy.breaks.clear();
  deploy.unit_tests.clear();
  if (!deploy.error_message.empty())
    deploy.error_message = "The deploy failed. Its messages may name tables that you may not read.";
}

api::Deploy deploy_as_shown(const Actor& actor, catalog::Visibility& visibility, const model::DeployRecord& record) {
  api::Deploy deploy{record, record.outcome, actor.environment.name};
  // What the deployer wrote themselves is no secret to them.
  if (record.principal_id == actor.caller.id) return deploy;
  redact_deploy(visibility, deploy);
  if (!visibility.reads_all() || !actor.caller.may(Action::manage_policy, {})) deploy.inherited_policies.clear();
  return deploy;
}

// The code of an asset or a check names all that it reads.
void redact_manifest(catalog::Visibility& visibility, api::VisibleManifest& manifest) {
  manifest.hidden_assets =
      std::erase_if(manifest.assets, [&](const project::Asset& asset) { return !visibility.reads(asset.name); });
  std::erase_if(manifest.checks, [&](const project::Check& check) { return !visibility.reads(check.table); });
  for (project::Asset& asset : manifest.assets) {
    drop_unreadable(visibility, asset.depends_on);
    if (drop_unreadable(visibility, asset.reads) == 0) continue;
    asset.sql.clear();
    asset.python.reset();
  }
  for (project::Check& check : manifest.checks) {
    if (drop_unreadable(visibility, check.reads) > 0) check.sql = check.verdict_sql = "";
  }
  for (project::Job& job : manifest.jobs) {
    for (Texts* patterns : {&job.select, &job.exclude}) drop_unreadable(visibility, *patterns);
  }
  if (!visibility.reads_all()) manifest.dbt_graph.clear();
}

}  // namespace

api::Deploy show_deploy(Transaction& transaction, const Actor& actor, const Settings& settings, const DeployId& id) {
  const auto record = stores::find(transaction, id);
  if (!record || record->environment_id != actor.environment.id ||
      (record->principal_id != actor.caller.id && !actor.caller.may(Action::read_environment, actor.scope()))) {
    throw Error(ErrorKind::not_found, std::format("There is no deploy {}.", excerpt(id.text())),
                "See `lochan deploys list`.");
  }
  catalog::Visibility visibility(transaction, actor);
  api::Deploy deploy = deploy_as_shown(actor, visibility, *record);
  if (deploy.status == model::DeployStatus::queued)
    deploy.waiting_for = queue::Waiting(transaction, settings).reason_for(WorkId(id), "deploy", actor.caller.id);
  return deploy;
}

Page<api::Deploy> list_deploys(Transaction& transaction, const Actor& actor, const std::string& repository,
                               const PageRequest& request) {
  const auto filter = repository.contains('@') ? stores::DeployFilter{.line = project::Line::parse(repository).name()}
                                               : stores::DeployFilter{.repository = repository};
  catalog::Visibility visibility(transaction, actor);
  return stores::list_deploys(transaction, actor.environment.id, filter, request)
      .converted([&](const model::DeployRecord& record) { return deploy_as_shown(actor, visibility, record); });
}

api::ProjectVersion show_version(Transaction& transaction, const Actor& actor, const ProjectVersionId& id) {
  const model::ProjectVersion version = require_version(transaction, actor, id);
  api::ProjectVersion shown{
      version,           id, actor.environment.name, version.repository, {version.manifest}, version.deployed_by,
      version.created_at};
  catalog::Visibility visibility(transaction, actor);
  redact_manifest(visibility, shown.manifest);
  return shown;
}

api::Orphans list_orphans(Transaction& transaction, const Actor& actor) {
  catalog::Visibility visibility(transaction, actor);
  api::Orphans shown{.orphans = stores::list_orphans(transaction, actor.environment.id)};
  shown.hidden = std::erase_if(shown.orphans, [&](const model::Orphan& each) { return !visibility.reads(each.table); });
  return shown;
}

}  // namespace lochan::pipelines
