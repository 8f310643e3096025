#pragma once

#include <variant>

#include "model/findings.h"
#include "model/project.h"

namespace lochan::work {

struct LocalRepository {
  std::string path;
  LOCHAN_FIELDS(path);
};

// With the environment's secret opened.
struct RemoteRepository {
  std::string url, username, token, private_key, passphrase, known_hosts, proxy;
  LOCHAN_FIELDS(url, username, token, private_key, passphrase, known_hosts, proxy);
};

// A file that holds an api::WorkingFolder.
struct UploadedFolder {
  std::string uri;
  LOCHAN_FIELDS(uri);
};

using ProjectSource = std::variant<LocalRepository, RemoteRepository, UploadedFolder, model::ProjectCode>;

// Reads and validates a project.
struct Deploy {
  ProjectSource source;
  std::string ref;
  std::string environment;
  std::string code_folder;  // Where to archive the code. Empty for a dry run.
  std::string repository;
  project::GivenValues given;
  std::optional<Texts> tested_assets;
  bool may_download = false;  // A project's packages.
  LOCHAN_FIELDS(required(source), ref, environment, code_folder, repository, given, omit(tested_assets), may_download);
};

// With problems, the code is not archived.
struct ProjectRead {
  model::ProjectCode code;
  project::Manifest manifest;
  model::ProjectLineage lineage;
  std::vector<project::Problem> problems;
  std::vector<project::OutsideRead> outside_reads;
  Texts package_indexes, warnings, hints;
  std::map<std::string, std::vector<model::TracedSource>> flows;  // Of each asset whose query could be bound.
  std::vector<project::UnitTestResult> unit_tests;
  LOCHAN_FIELDS(code, required(manifest), lineage, problems, outside_reads, package_indexes, warnings, hints, flows,
                omit(unit_tests));
};

}  // namespace lochan::work
