// Repositories, package indexes, deploys and what is deployed.
#pragma once

#include "model/project.h"
#include "model/work.h"
#include "protocol/api/common.h"

namespace lochan::api {

struct AddRepository {
  std::string name;
  model::RepositoryKind kind = model::RepositoryKind::local;
  std::string url, default_ref, credential_secret, credential_username, ssh_known_hosts;
  LOCHAN_FIELDS(required(name), required(kind), required(url), default_ref, credential_secret, credential_username,
                ssh_known_hosts);
};

struct UpdateRepository {
  Patch<std::string> url, default_ref, credential_secret, credential_username, ssh_known_hosts;
  LOCHAN_FIELDS(url, default_ref, credential_secret, credential_username, ssh_known_hosts);
};

struct AddPackageIndex {
  std::string name, url, credential_secret;
  LOCHAN_FIELDS(required(name), required(url), credential_secret);
};

struct UpdatePackageIndex {
  Patch<std::string> url, credential_secret;
  LOCHAN_FIELDS(url, credential_secret);
};

// A build is asked for with its files.
LOCHAN_ENUM(AskedDeployKind, "a kind of deploy", deploy, dry_run, rollback);

struct SubmitDeploy {
  std::string repository;
  AskedDeployKind kind = AskedDeployKind::deploy;
  std::optional<std::string> ref;
  std::string to_sha;  // A rollback has one of these two.
  bool to_previous = false;
  project::GivenValues given;
  LOCHAN_FIELDS(required(repository), kind, ref, to_sha, to_previous, flat(given));
};

struct WorkingFile {
  std::string path, content;
  bool is_base64 = false;
  LOCHAN_FIELDS(required(path), required(content), omit(is_base64));
};

struct WorkingFolder {
  std::vector<WorkingFile> files;
  LOCHAN_FIELDS(required(files));
};

struct SubmitBuild : WorkingFolder {
  std::string repository;
  project::GivenValues given;
  bool is_deployed_code = false;       // Instead of files, which must then be empty.
  std::optional<Texts> tested_assets;  // If set, only their unit tests run, and nothing is recorded. Empty for all.
  LOCHAN_FIELDS(required(repository), inherited<WorkingFolder>(this), flat(given), is_deployed_code, tested_assets);
};

struct ListDeploys : Paging {
  std::string repository;
  LOCHAN_FIELDS(repository, inherited<Paging>(this));
};

struct Deploy : model::DeploySummary, model::DeployOutcome {
  std::string environment;
  std::optional<model::WaitingReason> waiting_for;
  std::uint64_t hidden_adopted = 0;
  LOCHAN_FIELDS(inherited<model::DeploySummary>(this), inherited<model::DeployOutcome>(this), environment, waiting_for,
                hidden_adopted);
};

struct BindRunAs {
  std::string principal;
  LOCHAN_FIELDS(required(principal));
};

struct Orphans {
  std::vector<model::Orphan> orphans;
  std::uint64_t hidden = 0;
  LOCHAN_FIELDS(orphans, hidden);
};

struct VisibleManifest : project::Manifest {
  std::uint64_t hidden_assets = 0;
  LOCHAN_FIELDS(inherited<project::Manifest>(this), hidden_assets);
};

struct ProjectVersion : model::ProjectCode {
  ProjectVersionId id;
  std::string environment, repository;
  VisibleManifest manifest;
  PrincipalId deployed_by;
  Time created_at;
  LOCHAN_FIELDS(inherited<model::ProjectCode>(this), id, environment, repository, manifest, deployed_by, created_at);
};

}  // namespace lochan::api
