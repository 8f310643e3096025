// Repositories, and what is deployed from them. Apart from Repository::name, a `repository` names a line of one: see
// project/lines.h.
#pragma once

#include "model/derivation.h"
#include "model/findings.h"
#include "model/lineage.h"
#include "model/manifest.h"

namespace lochan::model {

LOCHAN_ENUM(RepositoryKind, "a kind of repository", local, https, ssh);

struct Repository {
  RepositoryId id;
  std::string name;
  RepositoryKind kind = RepositoryKind::local;
  std::string url, default_ref, credential_secret, credential_username, ssh_known_hosts;
  PrincipalId created_by;
  Time created_at, updated_at;
  LOCHAN_FIELDS(id, name, kind, url, nullable(default_ref), nullable(credential_secret), nullable(credential_username),
                nullable(ssh_known_hosts), created_by, created_at, updated_at);
};

struct PackageIndex {
  PackageIndexId id;
  std::string name, url, credential_secret;
  PrincipalId created_by;
  Time created_at, updated_at;
  LOCHAN_FIELDS(id, name, url, nullable(credential_secret), created_by, created_at, updated_at);
};

struct ProjectCode {
  std::string commit_sha;  // Empty for a build of a working folder.
  std::string code_uri, code_sha256;
  LOCHAN_FIELDS(nullable(commit_sha), code_uri, code_sha256);
};

// It never changes.
struct ProjectVersion : ProjectCode {
  ProjectVersionId id;
  EnvironmentId environment_id;
  std::string repository;
  project::Manifest manifest;
  PrincipalId deployed_by;
  Time created_at;
  LOCHAN_FIELDS(inherited<ProjectCode>(this), id, environment_id, repository, manifest, deployed_by, created_at);
};

using ProjectLineage = std::map<std::string, ColumnLineage>;  // By asset.

// Points to a line's current version in an environment.
struct DeploymentRecord {
  EnvironmentId environment_id;
  std::string repository;
  ProjectVersionId project_version_id;
  PrincipalId run_as;
  Time updated_at;
  LOCHAN_FIELDS(environment_id, repository, project_version_id, run_as, updated_at);
};

struct Deployment {
  std::string repository;
  ProjectVersionId project_version_id;
  std::string commit_sha;
  std::string run_as;  // The service account's name.
  Time updated_at;
  LOCHAN_FIELDS(repository, project_version_id, nullable(commit_sha), nullable(run_as), updated_at);
};

// A table that a project built and no deployment builds any more.
struct Orphan {
  std::string repository, table;
  LOCHAN_FIELDS(repository, table);
};

// A `deploy` makes its version current, a `dry_run` records none, and a `build` records one for a working folder.
LOCHAN_ENUM(DeployKind, "a kind of deploy", deploy, dry_run, rollback, build);
LOCHAN_ENUM(DeployStatus, "a status of a deploy", queued, running, succeeded, failed);

struct DeployDiff : project::ManifestChanges {
  Texts adopted;  // Added assets whose tables exist already.
  Texts hints;
  LOCHAN_FIELDS(inherited<project::ManifestChanges>(this), adopted, hints);
};

struct DeployedCheck {
  std::string name;
  project::OnFailure on_failure = project::OnFailure::block;
  LOCHAN_FIELDS(name, on_failure);
};

struct DeployOutcome {
  std::optional<DeployDiff> diff;
  std::vector<DeployedCheck> checks;
  Texts jobs, warnings, problems;
  Texts lost_columns;  // As table.column.
  Texts breaks;        // Those of the warnings that name a view, or an asset of another repository.
  std::vector<PolicyInForce> inherited_policies;  // Of its assets, once they are built.
  std::vector<project::UnitTestResult> unit_tests;
  LOCHAN_FIELDS(diff, checks, jobs, warnings, problems, omit(lost_columns), omit(breaks), omit(inherited_policies),
                omit(unit_tests));
};

// What both the record and the reply have.
struct DeploySummary {
  DeployId id;
  std::string repository;
  DeployKind kind = DeployKind::deploy;
  DeployStatus status = DeployStatus::queued;
  std::string requested_ref, resolved_sha;
  ProjectVersionId project_version_id, rollback_to_project_version_id;
  std::string error_message;
  PrincipalId principal_id;
  Time created_at;
  std::optional<Time> started_at, finished_at;
  LOCHAN_FIELDS(id, repository, kind, status, nullable(requested_ref), nullable(resolved_sha),
                nullable(project_version_id), nullable(rollback_to_project_version_id), nullable(error_message),
                principal_id, created_at, started_at, finished_at);
};

struct DeployRecord : DeploySummary {
  EnvironmentId environment_id;
  ProjectVersionId base_version_id;  // What was current when it started.
  DeployOutcome outcome;
  LOCHAN_FIELDS(inherited<DeploySummary>(this), environment_id, base_version_id, nullable(outcome));
};

}  // namespace lochan::model
