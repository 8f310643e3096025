#include "metastore/migrations.h"

#include <array>
#include <format>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"

namespace lochan::metastore {
namespace {

// Times are ISO 8601 texts of fixed width. A `key` is a name in lower case. `seq` gives the order of creation.
constexpr std::string_view foundation = R"sql(
CREATE TABLE principals (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, key TEXT NOT NULL UNIQUE, type TEXT NOT NULL,
  is_active BOOLEAN NOT NULL DEFAULT TRUE, created_at TEXT NOT NULL);

CREATE TABLE groups (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, key TEXT NOT NULL UNIQUE,
  created_at TEXT NOT NULL);

CREATE TABLE members (
  principal_id TEXT NOT NULL REFERENCES principals (id), group_id TEXT NOT NULL REFERENCES groups (id),
  PRIMARY KEY (principal_id, group_id));
CREATE INDEX members_by_group ON members (group_id);

-- A task token has an environment and a scope, and dies with the token that minted it.
CREATE TABLE tokens (
  id TEXT PRIMARY KEY, principal_id TEXT NOT NULL REFERENCES principals (id), kind TEXT NOT NULL, name TEXT,
  secret_sha256 TEXT NOT NULL, environment_id TEXT, asset_scope JSON, minted_with TEXT, created_at TEXT NOT NULL,
  expires_at TEXT, last_used_at TEXT, revoked_at TEXT);
CREATE INDEX tokens_by_principal ON tokens (principal_id);

-- The subject is a principal or a group. A grant with no environment, namespace or table is on the instance.
CREATE TABLE grants (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, subject_id TEXT NOT NULL, role TEXT, action TEXT,
  kind TEXT NOT NULL, environment_id TEXT, namespace_key TEXT, table_id TEXT, granted_by TEXT,
  granted_at TEXT NOT NULL, revoked_at TEXT);
CREATE INDEX grants_by_subject ON grants (subject_id) WHERE revoked_at IS NULL;
CREATE INDEX grants_by_table ON grants (table_id) WHERE revoked_at IS NULL;

-- Takes a new random value with every change to grants or members, so that a cache of them can be told stale.
CREATE TABLE rights_version (value TEXT NOT NULL);
INSERT INTO rights_version VALUES ('');

-- A row filter, or with `masked_id` a column mask. `columns` maps the names in the expression to field ids.
CREATE TABLE policies (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, subject_id TEXT NOT NULL, environment_id TEXT NOT NULL,
  table_id TEXT NOT NULL, masked_id INTEGER, masked_name TEXT, expression TEXT NOT NULL, columns JSON NOT NULL,
  created_by TEXT NOT NULL, created_at TEXT NOT NULL, revoked_at TEXT);
CREATE INDEX policies_by_table ON policies (table_id) WHERE revoked_at IS NULL;
CREATE INDEX policies_by_subject ON policies (subject_id) WHERE revoked_at IS NULL;

-- Revoking empties `sealed` and keeps the name taken.
CREATE TABLE secrets (
  id TEXT PRIMARY KEY, environment_id TEXT NOT NULL, name TEXT NOT NULL, sealed JSON, use TEXT, use_target TEXT,
  created_by TEXT NOT NULL, created_at TEXT NOT NULL, revoked_at TEXT, UNIQUE (environment_id, name));

CREATE TABLE audit_events (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL, occurred_at TEXT NOT NULL, principal_id TEXT, event_type TEXT NOT NULL,
  environment TEXT, namespace TEXT, table_name TEXT, detail JSON NOT NULL);
CREATE INDEX audit_events_by_type ON audit_events (event_type);

CREATE TABLE environments (
  id TEXT PRIMARY KEY, name TEXT NOT NULL, key TEXT NOT NULL UNIQUE, storage_root TEXT NOT NULL,
  storage_options JSON NOT NULL, properties JSON NOT NULL, is_protected BOOLEAN NOT NULL, created_at TEXT NOT NULL);

CREATE TABLE namespaces (
  environment_id TEXT NOT NULL REFERENCES environments (id), key TEXT NOT NULL, path TEXT NOT NULL,
  properties JSON NOT NULL, created_at TEXT NOT NULL, PRIMARY KEY (environment_id, key));

-- Tables and views. `columns` and the counts repeat the current metadata, so that listings read no file.
CREATE TABLE tables (
  id TEXT PRIMARY KEY, environment_id TEXT NOT NULL REFERENCES environments (id), key TEXT NOT NULL,
  namespace_key TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, state TEXT NOT NULL,
  kept_by TEXT, location TEXT, metadata_location TEXT, columns JSON NOT NULL, snapshot_id BIGINT, row_count BIGINT,
  size_bytes BIGINT, file_count BIGINT, view_sql TEXT, view_reads JSON, project_docs JSON, edited_docs JSON,
  owner_id TEXT NOT NULL REFERENCES principals (id), created_at TEXT NOT NULL, last_write_at TEXT, dropped_at TEXT,
  purge_after TEXT);
CREATE UNIQUE INDEX tables_by_name ON tables (environment_id, key) WHERE dropped_at IS NULL;
CREATE INDEX tables_by_namespace ON tables (environment_id, namespace_key, key) WHERE dropped_at IS NULL;

-- What search looks through, narrow so that a scan is quick. Each column's name stands between line breaks.
CREATE TABLE search_texts (
  table_id TEXT PRIMARY KEY, environment_id TEXT NOT NULL, namespace TEXT NOT NULL, table_name TEXT NOT NULL,
  name TEXT NOT NULL, description TEXT NOT NULL, column_names TEXT NOT NULL, column_descriptions TEXT NOT NULL);

CREATE TABLE table_reads (
  table_id TEXT NOT NULL, principal_id TEXT NOT NULL, day TEXT NOT NULL, read_count BIGINT NOT NULL,
  last_read_at TEXT NOT NULL, PRIMARY KEY (table_id, principal_id, day));

CREATE TABLE lineage (
  seq INTEGER PRIMARY KEY, source_id TEXT NOT NULL, source_snapshot_id BIGINT, target_id TEXT NOT NULL,
  target_snapshot_id BIGINT, written_by TEXT NOT NULL, created_at TEXT NOT NULL);

CREATE TABLE workers (id TEXT PRIMARY KEY, slots INTEGER NOT NULL, started_at TEXT NOT NULL,
  heartbeat_at TEXT NOT NULL, lost_at TEXT);

-- Work that waits or runs. `id` is that of its query, deploy or task.
CREATE TABLE work (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, priority INTEGER NOT NULL,
  environment_id TEXT NOT NULL, principal_id TEXT NOT NULL, standing JSON NOT NULL, context JSON NOT NULL,
  not_before TEXT NOT NULL,
  lease TEXT UNIQUE, worker_id TEXT, slot INTEGER, cancel_requested BOOLEAN NOT NULL DEFAULT FALSE,
  progress DOUBLE PRECISION);
CREATE INDEX work_waiting ON work (priority, seq) WHERE lease IS NULL;
CREATE INDEX work_by_worker ON work (worker_id) WHERE worker_id IS NOT NULL;

CREATE TABLE queries (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, environment_id TEXT NOT NULL REFERENCES environments (id),
  principal_id TEXT NOT NULL REFERENCES principals (id), task_token_id TEXT, kind TEXT NOT NULL, status TEXT NOT NULL,
  request JSON NOT NULL, outcome JSON, error JSON, has_result BOOLEAN NOT NULL DEFAULT FALSE,
  created_at TEXT NOT NULL, started_at TEXT, finished_at TEXT);
CREATE INDEX queries_by_end ON queries (finished_at);
CREATE INDEX queries_with_results ON queries (finished_at) WHERE has_result;

CREATE TABLE repositories (
  id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, url TEXT NOT NULL, default_ref TEXT,
  created_by TEXT NOT NULL, created_at TEXT NOT NULL, updated_at TEXT NOT NULL);

-- A build of a working folder has no commit.
CREATE TABLE project_versions (
  id TEXT PRIMARY KEY, environment_id TEXT NOT NULL REFERENCES environments (id), repository TEXT NOT NULL,
  commit_sha TEXT, code_uri TEXT NOT NULL, code_sha256 TEXT NOT NULL, manifest JSON NOT NULL,
  deployed_by TEXT NOT NULL, created_at TEXT NOT NULL);
CREATE INDEX project_versions_by_code ON project_versions (environment_id, repository, code_sha256);

CREATE TABLE deployments (
  environment_id TEXT NOT NULL REFERENCES environments (id), repository TEXT NOT NULL,
  project_version_id TEXT NOT NULL REFERENCES project_versions (id), run_as TEXT, updated_at TEXT NOT NULL,
  PRIMARY KEY (environment_id, repository));

-- Which repository's current deployment builds each table.
CREATE TABLE producers (
  environment_id TEXT NOT NULL, table_key TEXT NOT NULL, repository TEXT NOT NULL,
  PRIMARY KEY (environment_id, table_key));

CREATE TABLE deploys (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, environment_id TEXT NOT NULL REFERENCES environments (id),
  repository TEXT NOT NULL, kind TEXT NOT NULL, status TEXT NOT NULL, requested_ref TEXT, resolved_sha TEXT,
  base_version_id TEXT, project_version_id TEXT, outcome JSON, error_message TEXT, principal_id TEXT NOT NULL,
  created_at TEXT NOT NULL, started_at TEXT, finished_at TEXT);

-- `revision` rises with every change to the run or a task, so that a follower can ask for what is new.
CREATE TABLE runs (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, environment_id TEXT NOT NULL REFERENCES environments (id),
  repository TEXT NOT NULL, project_version_id TEXT NOT NULL REFERENCES project_versions (id), commit_sha TEXT,
  kind TEXT NOT NULL, status TEXT NOT NULL, cancel_requested BOOLEAN NOT NULL DEFAULT FALSE,
  triggered_by TEXT NOT NULL REFERENCES principals (id), run_as TEXT NOT NULL REFERENCES principals (id),
  job TEXT, trigger TEXT, selection JSON NOT NULL, revision BIGINT NOT NULL DEFAULT 0, task_count INTEGER NOT NULL,
  open_tasks INTEGER NOT NULL, failed_tasks INTEGER NOT NULL DEFAULT 0, error_message TEXT,
  created_at TEXT NOT NULL, started_at TEXT, finished_at TEXT);
CREATE UNIQUE INDEX runs_active ON runs (environment_id, repository) WHERE finished_at IS NULL;

-- `checked` is the schema and snapshot that the checks read; `staged_files` are those of a snapshot never published.
CREATE TABLE tasks (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, run_id TEXT NOT NULL REFERENCES runs (id), asset TEXT NOT NULL,
  kind TEXT NOT NULL, status TEXT NOT NULL, blockers INTEGER NOT NULL, attempt INTEGER NOT NULL DEFAULT 0,
  max_attempts INTEGER NOT NULL, timeout_seconds DOUBLE PRECISION NOT NULL, next_attempt_at TEXT, started_at TEXT,
  finished_at TEXT, error_message TEXT, failure JSON, rows_written BIGINT, revision BIGINT NOT NULL DEFAULT 0,
  log TEXT NOT NULL DEFAULT '', spec JSON NOT NULL, checked JSON, staged_files JSON);
CREATE INDEX tasks_by_run ON tasks (run_id, revision);
CREATE INDEX tasks_with_staged_files ON tasks (finished_at) WHERE staged_files IS NOT NULL;

CREATE TABLE task_edges (upstream_id TEXT NOT NULL, task_id TEXT NOT NULL, PRIMARY KEY (upstream_id, task_id));
CREATE INDEX task_edges_by_task ON task_edges (task_id);

CREATE TABLE check_results (
  seq INTEGER PRIMARY KEY, environment_id TEXT NOT NULL, run_id TEXT NOT NULL, task_id TEXT NOT NULL,
  table_key TEXT NOT NULL, table_name TEXT NOT NULL, table_id TEXT, name TEXT NOT NULL, path TEXT NOT NULL,
  on_failure TEXT NOT NULL, outcome TEXT NOT NULL, failing_rows BIGINT, error TEXT, checked_snapshot_id BIGINT,
  rollback_outcome TEXT, policy_applied BOOLEAN NOT NULL, started_at TEXT NOT NULL, finished_at TEXT NOT NULL);
CREATE INDEX check_results_by_task ON check_results (task_id);
CREATE INDEX check_results_by_run ON check_results (run_id);
CREATE INDEX check_results_by_table ON check_results (environment_id, table_key);
)sql";

constexpr std::string_view care_and_undo = R"sql(
-- A purged environment keeps its row, for the history that names it, and gives up its key.
ALTER TABLE environments ADD COLUMN storage_secret_ref TEXT;
ALTER TABLE environments ADD COLUMN retention JSON;
ALTER TABLE environments ADD COLUMN deleted_at TEXT;
ALTER TABLE environments ADD COLUMN purge_after TEXT;
ALTER TABLE environments ADD COLUMN purged_at TEXT;

-- `untended_since` is the first write that left something to compact. A view with a metadata file is another engine's.
ALTER TABLE tables ADD COLUMN layout JSON;
ALTER TABLE tables ADD COLUMN external_files JSON;
ALTER TABLE tables ADD COLUMN retention JSON;
ALTER TABLE tables ADD COLUMN untended_since TEXT;
ALTER TABLE tables ADD COLUMN sweep_after TEXT;
ALTER TABLE tables ADD COLUMN last_maintenance JSON;
UPDATE tables SET sweep_after = created_at WHERE kind = 'TABLE';
CREATE INDEX tables_untended ON tables (untended_since) WHERE untended_since IS NOT NULL;
CREATE INDEX tables_by_sweep ON tables (sweep_after) WHERE dropped_at IS NULL;

-- Snapshots that have left their table, until their files are deleted. Work claimed earlier may still read them.
CREATE TABLE retired_snapshots (
  seq INTEGER PRIMARY KEY, table_id TEXT NOT NULL, snapshot TEXT NOT NULL, retired_at TEXT NOT NULL);
CREATE INDEX retired_snapshots_by_table ON retired_snapshots (table_id);
ALTER TABLE work ADD COLUMN claimed_at TEXT;
)sql";

constexpr std::string_view teams = R"sql(
ALTER TABLE workers ADD COLUMN host TEXT;
ALTER TABLE workers ADD COLUMN version TEXT;
ALTER TABLE workers ADD COLUMN takes TEXT NOT NULL DEFAULT 'all';
ALTER TABLE workers ADD COLUMN kept_slots INTEGER NOT NULL DEFAULT 0;
ALTER TABLE workers ADD COLUMN is_leaving BOOLEAN NOT NULL DEFAULT FALSE;
-- Work that `is_limited` counts toward its principal's limit. `logged_bytes` of an attempt's log have arrived.
ALTER TABLE work ADD COLUMN lane TEXT NOT NULL DEFAULT 'pipeline';
ALTER TABLE work ADD COLUMN is_limited BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE work ADD COLUMN logged_bytes BIGINT NOT NULL DEFAULT 0;
CREATE INDEX work_by_due ON work (not_before) WHERE lease IS NULL;
CREATE TABLE scheduler (holder TEXT, heartbeat_at TEXT);
INSERT INTO scheduler VALUES (NULL, NULL);

ALTER TABLE repositories ADD COLUMN credential_secret TEXT;
ALTER TABLE repositories ADD COLUMN credential_username TEXT;
ALTER TABLE repositories ADD COLUMN ssh_known_hosts TEXT;
ALTER TABLE deploys ADD COLUMN rollback_to_project_version_id TEXT;
ALTER TABLE queries ADD COLUMN result_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN resumed_from_run_id TEXT;
ALTER TABLE runs ADD COLUMN scheduled_for TEXT;
ALTER TABLE runs ADD COLUMN missed BIGINT;
CREATE INDEX runs_by_job ON runs (environment_id, repository, job, seq) WHERE job IS NOT NULL;
ALTER TABLE tasks ADD COLUMN attempts JSON;

-- The repository whose task last wrote the table.
ALTER TABLE tables ADD COLUMN built_by TEXT;
CREATE INDEX tasks_by_asset ON tasks (lower(asset), seq);
UPDATE tables SET built_by = (
  SELECT repository FROM tasks JOIN runs ON runs.id = run_id WHERE lower(asset) = tables.key || ''
  AND runs.environment_id = tables.environment_id AND tasks.kind <> 'source_check' AND tasks.status = 'succeeded'
  ORDER BY tasks.seq DESC LIMIT 1) WHERE project_docs IS NOT NULL;
DROP INDEX tasks_by_asset;

-- The jobs of current deployments. A start that must wait for the project's active run is kept in `waiting`.
CREATE TABLE jobs (
  id TEXT PRIMARY KEY, environment_id TEXT NOT NULL, repository TEXT NOT NULL, name TEXT NOT NULL, spec JSON NOT NULL,
  is_paused BOOLEAN NOT NULL DEFAULT FALSE, next_run_at TEXT, waiting JSON, waiting_since TEXT,
  UNIQUE (environment_id, repository, name));
CREATE INDEX jobs_by_due ON jobs (next_run_at);
CREATE INDEX jobs_waiting ON jobs (waiting_since) WHERE waiting_since IS NOT NULL;
-- False until the jobs of a deployment that is older than their table have been entered there.
ALTER TABLE deployments ADD COLUMN has_jobs_entered BOOLEAN NOT NULL DEFAULT FALSE;
CREATE TABLE notifications (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, environment_id TEXT NOT NULL, repository TEXT NOT NULL,
  job TEXT NOT NULL, run_id TEXT, event TEXT NOT NULL, webhook TEXT NOT NULL, format TEXT NOT NULL,
  facts JSON NOT NULL, state TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, last_result TEXT,
  next_attempt_at TEXT, created_at TEXT NOT NULL, delivered_at TEXT);
CREATE INDEX notifications_by_due ON notifications (next_attempt_at) WHERE next_attempt_at IS NOT NULL;
CREATE INDEX notifications_by_run ON notifications (run_id);
)sql";

constexpr std::string_view refresh_and_lineage = R"sql(
-- A table's `content_version` is the clock's value when its rows, columns or SQL last changed. An asset's rows reflect
-- the world as it was at `fresh_at`.
CREATE TABLE content_clock (value BIGINT NOT NULL);
INSERT INTO content_clock VALUES (0);
ALTER TABLE tables ADD COLUMN content_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE tables ADD COLUMN fresh_at TEXT;

-- Each commit that changed a table's rows.
CREATE TABLE writes (
  seq INTEGER PRIMARY KEY, table_id TEXT NOT NULL, snapshot_id BIGINT, content_version BIGINT NOT NULL, written_by TEXT,
  principal_id TEXT, operation TEXT, committed_at TEXT NOT NULL);
INSERT INTO writes (table_id, snapshot_id, content_version, written_by, committed_at)
  SELECT target_id, target_snapshot_id, 0, written_by, min(created_at) FROM lineage WHERE target_snapshot_id IS NOT NULL
  GROUP BY target_id, target_snapshot_id, written_by ORDER BY 5;
CREATE INDEX writes_by_snapshot ON writes (table_id, snapshot_id);
CREATE INDEX writes_by_version ON writes (table_id, content_version);
ALTER TABLE lineage ADD COLUMN source_version BIGINT;
CREATE INDEX lineage_by_target ON lineage (target_id, source_id, seq);
CREATE INDEX lineage_by_source ON lineage (source_id, target_id, seq);
CREATE INDEX lineage_by_writer ON lineage (written_by);

CREATE TABLE outlines (
  environment_id TEXT NOT NULL, table_key TEXT NOT NULL, table_name TEXT NOT NULL, repository TEXT,
  outline JSON NOT NULL, PRIMARY KEY (environment_id, table_key));
CREATE TABLE version_outlines (project_version_id TEXT PRIMARY KEY, outlines JSON NOT NULL);

-- `basis` is what must be unchanged for the asset's next task to be skipped, or null if it cannot be.
CREATE TABLE builds (
  environment_id TEXT NOT NULL, table_key TEXT NOT NULL, basis JSON, last_run JSON NOT NULL, last_build JSON NOT NULL,
  PRIMARY KEY (environment_id, table_key));
ALTER TABLE tasks ADD COLUMN refresh JSON;

-- A job with `on_change` has looked at its `watched` tables up to `seen_version` of the content clock. One with
-- `freshness` looks again at `fresh_due_at`, and `round` holds the runs that it still has to start or await.
ALTER TABLE jobs ADD COLUMN watched JSON;
ALTER TABLE jobs ADD COLUMN seen_version BIGINT;
ALTER TABLE jobs ADD COLUMN fresh_due_at TEXT;
ALTER TABLE jobs ADD COLUMN round JSON;
CREATE INDEX jobs_watching ON jobs (seen_version) WHERE seen_version IS NOT NULL;
CREATE INDEX jobs_by_freshness ON jobs (fresh_due_at) WHERE fresh_due_at IS NOT NULL;
)sql";

constexpr std::string_view programs_and_artifacts = R"sql(
CREATE TABLE package_indexes (
  id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, url TEXT NOT NULL, credential_secret TEXT, created_by TEXT NOT NULL,
  created_at TEXT NOT NULL, updated_at TEXT NOT NULL);
-- A token with a task lasts for one attempt of that.
ALTER TABLE tokens ADD COLUMN task_id TEXT;
CREATE INDEX tokens_by_task ON tokens (task_id) WHERE task_id IS NOT NULL;
ALTER TABLE environments ADD COLUMN spark JSON;
-- The Iceberg metadata of the table that a Spark task writes.
ALTER TABLE work ADD COLUMN staging TEXT;

-- An upload that commits becomes the version with the same id. Either holds its `artifact_files`.
CREATE TABLE artifact_uploads (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, environment_id TEXT NOT NULL, table_id TEXT NOT NULL,
  key TEXT NOT NULL, artifact TEXT NOT NULL, principal_id TEXT NOT NULL, task_id TEXT, is_directory BOOLEAN NOT NULL,
  manifest_sha256 TEXT NOT NULL, created_at TEXT NOT NULL, expires_at TEXT NOT NULL);
CREATE TABLE artifact_versions (
  id TEXT PRIMARY KEY, table_id TEXT NOT NULL, version BIGINT NOT NULL, manifest_sha256 TEXT NOT NULL,
  manifest_location TEXT NOT NULL, size_bytes BIGINT NOT NULL, file_count BIGINT NOT NULL, files_sent BIGINT NOT NULL,
  is_directory BOOLEAN NOT NULL, run_id TEXT, task_run_id TEXT, project_version_id TEXT, commit_sha TEXT,
  created_by TEXT NOT NULL, created_at TEXT NOT NULL, deleted_at TEXT, deleted_by TEXT, UNIQUE (table_id, version));
CREATE TABLE artifact_files (
  holder_id TEXT NOT NULL, table_id TEXT NOT NULL, path TEXT NOT NULL, size BIGINT NOT NULL, sha256 TEXT NOT NULL,
  PRIMARY KEY (holder_id, path));
CREATE INDEX artifact_files_by_digest ON artifact_files (table_id, sha256, holder_id);
-- `state` is writing, stored or released.
CREATE TABLE artifact_blobs (
  location TEXT PRIMARY KEY, environment_id TEXT NOT NULL, table_id TEXT NOT NULL, sha256 TEXT NOT NULL,
  size BIGINT NOT NULL, upload_id TEXT, state TEXT NOT NULL);
CREATE INDEX artifact_blobs_by_digest ON artifact_blobs (table_id, sha256);
)sql";

// `context` and `standing` are those of its work. `log_position` is null until the first load has committed.
constexpr std::string_view change_capture = R"sql(
CREATE TABLE captures (
  id TEXT PRIMARY KEY, environment_id TEXT NOT NULL REFERENCES environments (id), name TEXT NOT NULL,
  principal_id TEXT NOT NULL, standing JSON NOT NULL, request JSON NOT NULL, context JSON NOT NULL,
  follows BOOLEAN NOT NULL, query_id TEXT, source TEXT, source_identity TEXT, log_position TEXT, source_tables JSON,
  created_at TEXT NOT NULL, reset_at TEXT NOT NULL, committed_at TEXT, caught_up_at TEXT, retained_bytes BIGINT,
  error JSON, failures BIGINT NOT NULL DEFAULT 0, UNIQUE (environment_id, name));
)sql";

constexpr std::string_view safe_defaults = R"sql(
-- The outcomes of the commits whose answers the worker may still ask for.
ALTER TABLE work ADD COLUMN commits JSON;

-- A metastore with another `birthmark` than its database's is a copy.
CREATE TABLE instance (birthmark TEXT, label TEXT);
INSERT INTO instance VALUES (NULL, NULL);
-- `ownership` is owned, taking_over or foreign. The root's marker has the `claim`, or the id where that is null, and the
-- `write_clock` as far as `marked_clock`. An empty claim is replaced by a random one when a server starts.
ALTER TABLE environments ADD COLUMN ownership TEXT NOT NULL DEFAULT 'owned';
ALTER TABLE environments ADD COLUMN claim TEXT;
ALTER TABLE environments ADD COLUMN write_clock BIGINT NOT NULL DEFAULT 0;
ALTER TABLE environments ADD COLUMN marked_clock BIGINT NOT NULL DEFAULT 0;
ALTER TABLE environments ADD COLUMN taken_over_at TEXT;
UPDATE environments SET claim = '', write_clock = 1;

-- A file is named by the backups that were made from its `first_at` to its `last_at`.
CREATE TABLE backups (id TEXT PRIMARY KEY, label TEXT NOT NULL, made_at TEXT NOT NULL, kept_until TEXT NOT NULL);
CREATE TABLE pinned_files (location TEXT PRIMARY KEY, folder TEXT NOT NULL, first_at TEXT NOT NULL, last_at TEXT NOT NULL);
CREATE INDEX pinned_files_by_folder ON pinned_files (folder);

-- A mask of a dropped column, which holds only where a snapshot has that column.
ALTER TABLE policies ADD COLUMN is_past_only BOOLEAN NOT NULL DEFAULT FALSE;

-- The results of requests with an Idempotency-Key, for a day. `id` is a digest of the principal and the key.
CREATE TABLE idempotency_keys (id TEXT PRIMARY KEY, created_at TEXT NOT NULL, sealed TEXT NOT NULL);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);
)sql";

constexpr std::string_view versioned_catalog = R"sql(
-- The branch `main` has the id of its environment.
CREATE TABLE branches (
  id TEXT PRIMARY KEY, environment_id TEXT NOT NULL REFERENCES environments (id), name TEXT NOT NULL,
  version BIGINT NOT NULL, UNIQUE (environment_id, name));
INSERT INTO branches SELECT id, id, 'main', 0 FROM environments;
CREATE TABLE commits (id TEXT PRIMARY KEY, branch_id TEXT NOT NULL, version BIGINT NOT NULL, committed_at TEXT NOT NULL);
CREATE TABLE pinned_versions (
  backup_id TEXT NOT NULL, branch_id TEXT NOT NULL, version BIGINT NOT NULL, PRIMARY KEY (branch_id, version, backup_id));

-- With `has_left_log`, only this head still leads to its metadata file.
CREATE TABLE table_heads (
  table_id TEXT NOT NULL, branch_id TEXT NOT NULL, from_version BIGINT NOT NULL, to_version BIGINT, replaced_at TEXT,
  has_left_log BOOLEAN NOT NULL DEFAULT FALSE, key TEXT NOT NULL, namespace_key TEXT NOT NULL, namespace TEXT NOT NULL,
  name TEXT NOT NULL, state TEXT NOT NULL, kept_by TEXT, built_by TEXT, metadata_location TEXT, iceberg_schema JSON,
  view_columns JSON, view_sql TEXT, view_reads JSON, layout JSON, snapshot_id BIGINT, row_count BIGINT, size_bytes BIGINT,
  file_count BIGINT, project_docs JSON, content_version BIGINT NOT NULL, last_write_at TEXT, dropped_at TEXT,
  purge_after TEXT, PRIMARY KEY (table_id, branch_id, from_version));
INSERT INTO table_heads (
    table_id, branch_id, from_version, iceberg_schema, view_columns, key, namespace_key, namespace, name, state, kept_by,
    built_by, metadata_location, view_sql, view_reads, layout, snapshot_id, row_count, size_bytes, file_count,
    project_docs, content_version, last_write_at, dropped_at, purge_after)
  SELECT id, environment_id, 0, CASE WHEN "columns" || '' LIKE '{%' THEN "columns" END,
    CASE WHEN "columns" || '' LIKE '[%' THEN "columns" END, key, namespace_key, namespace, name, state, kept_by,
    built_by, metadata_location, view_sql, view_reads, layout, snapshot_id, row_count, size_bytes, file_count,
    project_docs, content_version, last_write_at, dropped_at, purge_after
  FROM tables;
CREATE UNIQUE INDEX current_heads ON table_heads (table_id, branch_id) WHERE to_version IS NULL;
CREATE UNIQUE INDEX heads_by_name ON table_heads (branch_id, key) WHERE to_version IS NULL AND dropped_at IS NULL;
CREATE INDEX heads_by_namespace ON table_heads (branch_id, namespace_key, key) WHERE to_version IS NULL;
CREATE INDEX dropped_heads ON table_heads (purge_after) WHERE to_version IS NULL AND purge_after IS NOT NULL;
CREATE INDEX replaced_heads ON table_heads (branch_id, key) WHERE to_version IS NOT NULL;

DROP INDEX tables_by_name;
DROP INDEX tables_by_namespace;
DROP INDEX tables_by_sweep;
CREATE INDEX tables_by_sweep ON tables (sweep_after) WHERE sweep_after IS NOT NULL;
ALTER TABLE tables DROP COLUMN "columns";
ALTER TABLE tables DROP COLUMN key;
ALTER TABLE tables DROP COLUMN namespace_key;
ALTER TABLE tables DROP COLUMN namespace;
ALTER TABLE tables DROP COLUMN name;
ALTER TABLE tables DROP COLUMN state;
ALTER TABLE tables DROP COLUMN kept_by;
ALTER TABLE tables DROP COLUMN built_by;
ALTER TABLE tables DROP COLUMN metadata_location;
ALTER TABLE tables DROP COLUMN view_sql;
ALTER TABLE tables DROP COLUMN view_reads;
ALTER TABLE tables DROP COLUMN layout;
ALTER TABLE tables DROP COLUMN snapshot_id;
ALTER TABLE tables DROP COLUMN row_count;
ALTER TABLE tables DROP COLUMN size_bytes;
ALTER TABLE tables DROP COLUMN file_count;
ALTER TABLE tables DROP COLUMN project_docs;
ALTER TABLE tables DROP COLUMN content_version;
ALTER TABLE tables DROP COLUMN last_write_at;
ALTER TABLE tables DROP COLUMN dropped_at;
ALTER TABLE tables DROP COLUMN purge_after;

CREATE VIEW current_tables AS
  SELECT t.id, h.branch_id AS environment_id, kind, location, external_files, owner_id, created_at, edited_docs,
    retention, fresh_at, untended_since, sweep_after, last_maintenance, key, namespace_key, namespace, name, state,
    kept_by, built_by, metadata_location, iceberg_schema, view_columns, view_sql, view_reads, layout, snapshot_id,
    row_count, size_bytes, file_count, project_docs, content_version, last_write_at, dropped_at, purge_after
  FROM table_heads AS h JOIN tables AS t ON t.id = h.table_id AND t.environment_id = h.branch_id
  WHERE h.to_version IS NULL;

-- Deployments that are older than the rows of jobs or of column lineage. SQL cannot read a schedule, so the next server
-- that starts enters those, and empties this table.
CREATE TABLE older_deployments (
  environment_id TEXT NOT NULL, repository TEXT NOT NULL, project_version_id TEXT NOT NULL, lacks_jobs BOOLEAN NOT NULL,
  lacks_lineage BOOLEAN NOT NULL, PRIMARY KEY (environment_id, repository));
INSERT INTO older_deployments
  SELECT environment_id, repository, project_version_id, NOT has_jobs_entered,
    NOT EXISTS (SELECT 1 FROM outlines WHERE environment_id = d.environment_id AND repository = d.repository)
  FROM deployments AS d;
DELETE FROM older_deployments WHERE NOT lacks_jobs AND NOT lacks_lineage;
ALTER TABLE deployments DROP COLUMN has_jobs_entered;
)sql";

constexpr std::string_view branches_and_whole_runs = R"sql(
-- The `version` of `main` is its environment's newest. Any other branch has heads of its own only after its `version`.
ALTER TABLE branches ADD COLUMN kind TEXT NOT NULL DEFAULT 'main';
ALTER TABLE branches ADD COLUMN parent_id TEXT;
ALTER TABLE branches ADD COLUMN owner_id TEXT;
ALTER TABLE branches ADD COLUMN repository TEXT;
ALTER TABLE branches ADD COLUMN created_at TEXT;
ALTER TABLE branches ADD COLUMN as_of TEXT;
ALTER TABLE branches ADD COLUMN expires_at TEXT;
CREATE INDEX branches_by_parent ON branches (parent_id, kind);
CREATE TABLE branch_members (branch_id TEXT NOT NULL, subject_id TEXT NOT NULL, PRIMARY KEY (branch_id, subject_id));

-- A branch shows each table as the first of its layers has it, at the layer's `version`. The first is the branch itself.
-- A layer with no `as_of` is read at a version that never comes, and so as it is now.
CREATE TABLE branch_layers (
  branch_id TEXT NOT NULL, depth INTEGER NOT NULL, layer_id TEXT NOT NULL,
  version BIGINT NOT NULL DEFAULT 4611686018427387904, as_of TEXT, PRIMARY KEY (branch_id, depth));
CREATE INDEX layers_by_version ON branch_layers (layer_id, version);
INSERT INTO branch_layers (branch_id, depth, layer_id) SELECT id, 0, id FROM branches;

ALTER TABLE table_heads ADD COLUMN merged_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE table_heads ADD COLUMN changed_in BIGINT NOT NULL DEFAULT 0;
ALTER TABLE table_heads ADD COLUMN forked_from BIGINT;
ALTER TABLE table_heads ADD COLUMN own_commits BIGINT NOT NULL DEFAULT 0;
ALTER TABLE table_heads ADD COLUMN is_under_policy BOOLEAN NOT NULL DEFAULT FALSE;
-- The head after a landmark differs in what the table's metadata keeps no history of, such as its name.
ALTER TABLE table_heads ADD COLUMN is_landmark BOOLEAN NOT NULL DEFAULT FALSE;
-- When a branch that had this head gave it up.
ALTER TABLE table_heads ADD COLUMN released_at TEXT;
DROP INDEX replaced_heads;
CREATE INDEX heads_by_key ON table_heads (branch_id, key);

CREATE TABLE branch_namespaces (
  branch_id TEXT NOT NULL, key TEXT NOT NULL, path TEXT NOT NULL, properties JSON NOT NULL, created_at TEXT NOT NULL,
  PRIMARY KEY (branch_id, key));
INSERT INTO branch_namespaces SELECT environment_id, key, path, properties, created_at FROM namespaces;
DROP TABLE namespaces;
ALTER TABLE branch_namespaces RENAME TO namespaces;
ALTER TABLE outlines RENAME COLUMN environment_id TO branch_id;
ALTER TABLE builds RENAME COLUMN environment_id TO branch_id;
ALTER TABLE builds ADD COLUMN fresh_at TEXT;
ALTER TABLE builds ADD COLUMN adopted_by TEXT;

-- In these three, no branch stands for `main`.
ALTER TABLE writes ADD COLUMN branch_id TEXT;
ALTER TABLE lineage ADD COLUMN branch_id TEXT;
ALTER TABLE artifact_versions ADD COLUMN branch_id TEXT;
CREATE INDEX writes_by_branch ON writes (branch_id) WHERE branch_id IS NOT NULL;
CREATE INDEX lineage_by_branch ON lineage (branch_id) WHERE branch_id IS NOT NULL;
CREATE INDEX artifact_versions_by_branch ON artifact_versions (branch_id) WHERE branch_id IS NOT NULL;
ALTER TABLE writes ADD COLUMN run_id TEXT;
UPDATE writes SET run_id = tasks.run_id FROM tasks WHERE tasks.id = writes.written_by;

ALTER TABLE check_results ADD COLUMN branch_id TEXT;
UPDATE check_results SET branch_id = environment_id;
DROP INDEX check_results_by_table;
CREATE INDEX check_results_by_table ON check_results (branch_id, table_key);
ALTER TABLE runs ADD COLUMN branch_id TEXT;
ALTER TABLE runs ADD COLUMN hidden_branch_id TEXT;
ALTER TABLE runs ADD COLUMN publish TEXT NOT NULL DEFAULT 'each';
ALTER TABLE runs ADD COLUMN unpublished JSON;
ALTER TABLE runs ADD COLUMN undoes_run_id TEXT;
UPDATE runs SET branch_id = environment_id;
DROP INDEX runs_active;
CREATE UNIQUE INDEX runs_active ON runs (branch_id, repository) WHERE finished_at IS NULL;
CREATE TABLE run_writes (
  run_id TEXT NOT NULL, table_id TEXT NOT NULL, changed_in BIGINT NOT NULL, earlier JSON NOT NULL,
  PRIMARY KEY (run_id, table_id));
CREATE INDEX run_writes_by_table ON run_writes (table_id, changed_in);

DROP VIEW current_tables;
CREATE VIEW current_tables AS
  SELECT t.id, t.environment_id, h.branch_id, h.branch_id AS head_branch_id, kind, location, external_files, owner_id,
    created_at, edited_docs, retention, fresh_at, untended_since, sweep_after, last_maintenance, key, namespace_key,
    namespace, name, state, kept_by, built_by, metadata_location, iceberg_schema, view_columns, view_sql, view_reads,
    layout, snapshot_id, row_count, size_bytes, file_count, project_docs, content_version, merged_version,
    last_write_at, dropped_at, purge_after, changed_in
  FROM table_heads AS h JOIN tables AS t ON t.id = h.table_id AND t.environment_id = h.branch_id
  WHERE h.to_version IS NULL;

-- The same for any branch. A head in a higher layer hides the same table, and another of the same name.
CREATE VIEW branch_tables AS
  SELECT t.id, t.environment_id, l.branch_id, h.branch_id AS head_branch_id, kind, location, external_files, owner_id,
    created_at, edited_docs, retention, untended_since, sweep_after, last_maintenance, key, namespace_key,
    namespace, name, state, kept_by, built_by, metadata_location, iceberg_schema, view_columns, view_sql, view_reads,
    layout, snapshot_id, row_count, size_bytes, file_count, project_docs, content_version, merged_version,
    last_write_at, dropped_at, purge_after, changed_in, forked_from, own_commits, is_under_policy,
    coalesce((SELECT b.fresh_at FROM branch_layers AS u CROSS JOIN builds AS b WHERE u.branch_id = l.branch_id
      AND b.branch_id = u.layer_id AND b.table_key = h.key AND b.fresh_at IS NOT NULL ORDER BY u.depth LIMIT 1),
      t.fresh_at) AS fresh_at,
    (SELECT m.namespace FROM table_heads AS m WHERE m.table_id = t.id AND m.branch_id = t.environment_id
      AND m.to_version IS NULL) AS main_namespace
  FROM branch_layers AS l CROSS JOIN table_heads AS h CROSS JOIN tables AS t
  WHERE h.branch_id = l.layer_id AND t.id = h.table_id AND h.from_version <= l.version
    AND (h.to_version IS NULL OR h.to_version > l.version)
    AND NOT EXISTS (SELECT 1 FROM branch_layers AS u CROSS JOIN table_heads AS x WHERE u.branch_id = l.branch_id
      AND u.depth < l.depth AND x.table_id = h.table_id AND x.branch_id = u.layer_id AND x.to_version IS NULL)
    AND (h.dropped_at IS NOT NULL OR NOT EXISTS (SELECT 1 FROM branch_layers AS u CROSS JOIN table_heads AS x
      WHERE u.branch_id = l.branch_id AND u.depth < l.depth AND x.branch_id = u.layer_id AND x.key = h.key
      AND x.to_version IS NULL AND x.dropped_at IS NULL));
)sql";

constexpr std::string_view inheritance_and_sign_in = R"sql(
ALTER TABLE table_heads ADD COLUMN published_at TEXT;
ALTER TABLE table_heads ADD COLUMN provenance JSON;

CREATE TABLE derivations (id TEXT PRIMARY KEY, content JSON NOT NULL, saved_at TEXT NOT NULL);
-- One row for each derivation of a source that a derivation names, and one with an empty text for the source itself.
CREATE TABLE derivation_sources (
  derivation_id TEXT NOT NULL, table_id TEXT NOT NULL, source_derivation_id TEXT NOT NULL,
  PRIMARY KEY (derivation_id, table_id, source_derivation_id));
CREATE INDEX derivation_sources_by_table ON derivation_sources (table_id);
-- SQL cannot make derivations, so the next server that starts makes those of these tables, and empties this one.
CREATE TABLE underived_tables (table_id TEXT PRIMARY KEY);
INSERT INTO underived_tables SELECT DISTINCT target_id FROM lineage;

-- The names that tables have given up on `main`.
CREATE TABLE former_names (
  environment_id TEXT NOT NULL, key TEXT NOT NULL, table_id TEXT NOT NULL, PRIMARY KEY (environment_id, key, table_id));
CREATE INDEX former_names_by_table ON former_names (table_id);
INSERT INTO former_names SELECT environment_id, key, id FROM current_tables WHERE dropped_at IS NOT NULL;
-- What policies, tags and releases still need of a table that is gone. With `may_return`, a run or a copy built it.
CREATE TABLE purged_tables (
  id TEXT PRIMARY KEY, environment_id TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL, iceberg_schema JSON,
  provenance JSON, may_return BOOLEAN NOT NULL);

-- The mask of a tag has an empty `table_id`. The subject `everyone` stands for all but the members of `except_groups`.
ALTER TABLE policies ADD COLUMN tag TEXT;
ALTER TABLE policies ADD COLUMN except_groups JSON;
ALTER TABLE policies ADD COLUMN first_ids JSON;
CREATE TABLE column_tags (
  environment_id TEXT NOT NULL, table_id TEXT NOT NULL, field_id INTEGER NOT NULL, column_name TEXT NOT NULL,
  tag TEXT NOT NULL, is_declared BOOLEAN NOT NULL, PRIMARY KEY (table_id, field_id, tag));
CREATE TABLE releases (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, environment_id TEXT NOT NULL, table_id TEXT NOT NULL,
  field_id INTEGER, column_name TEXT, digest TEXT NOT NULL, reason TEXT NOT NULL, created_by TEXT NOT NULL,
  created_at TEXT NOT NULL);
CREATE INDEX releases_by_table ON releases (table_id);
-- As `rights_version`, for policies, tags and releases.
CREATE TABLE policy_version (value TEXT NOT NULL);
INSERT INTO policy_version VALUES ('');

CREATE TABLE provider_links (
  issuer TEXT NOT NULL, subject TEXT NOT NULL, principal_id TEXT NOT NULL REFERENCES principals (id),
  PRIMARY KEY (issuer, subject), UNIQUE (issuer, principal_id));
ALTER TABLE members ADD COLUMN is_from_provider BOOLEAN NOT NULL DEFAULT FALSE;
CREATE TABLE trust_rules (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, issuer TEXT NOT NULL, principal_id TEXT NOT NULL,
  environment_id TEXT NOT NULL, repository_id TEXT NOT NULL, kinds JSON NOT NULL, conditions JSON NOT NULL,
  enabled BOOLEAN NOT NULL, start_on_deploy_jobs BOOLEAN NOT NULL, created_by TEXT NOT NULL, updated_by TEXT NOT NULL,
  created_at TEXT NOT NULL, updated_at TEXT NOT NULL);
CREATE TABLE exchanged_id_tokens (digest TEXT PRIMARY KEY, kept_until TEXT NOT NULL);
ALTER TABLE tokens ADD COLUMN rule_id TEXT;
ALTER TABLE tokens ADD COLUMN commit_sha TEXT;
ALTER TABLE tokens ADD COLUMN deploy_id TEXT;
CREATE INDEX tokens_by_deploy ON tokens (deploy_id) WHERE deploy_id IS NOT NULL;

CREATE TABLE managed_scopes (
  scope TEXT NOT NULL, environment_id TEXT, file_name TEXT NOT NULL, file_sha256 TEXT NOT NULL, source_commit TEXT,
  applied_by TEXT NOT NULL, applied_at TEXT NOT NULL);
CREATE TABLE access_overrides (
  seq INTEGER PRIMARY KEY, scope TEXT NOT NULL, description TEXT NOT NULL, made_by TEXT NOT NULL, reason TEXT NOT NULL,
  made_at TEXT NOT NULL);

DROP VIEW current_tables;
DROP VIEW branch_tables;
CREATE VIEW current_tables AS
  SELECT t.id, t.environment_id, h.branch_id, h.branch_id AS head_branch_id, kind, location, external_files, owner_id,
    created_at, edited_docs, retention, fresh_at, untended_since, sweep_after, last_maintenance, key, namespace_key,
    namespace, name, state, kept_by, built_by, metadata_location, published_at, provenance, iceberg_schema,
    view_columns, view_sql, view_reads, layout,
    snapshot_id, row_count, size_bytes, file_count, project_docs, content_version, merged_version,
    last_write_at, dropped_at, purge_after, changed_in
  FROM table_heads AS h JOIN tables AS t ON t.id = h.table_id AND t.environment_id = h.branch_id
  WHERE h.to_version IS NULL;

-- The same for any branch. A head in a higher layer hides the same table, and another of the same name.
CREATE VIEW branch_tables AS
  SELECT t.id, t.environment_id, l.branch_id, h.branch_id AS head_branch_id, kind, location, external_files, owner_id,
    created_at, edited_docs, retention, untended_since, sweep_after, last_maintenance, key, namespace_key,
    namespace, name, state, kept_by, built_by, metadata_location, published_at, provenance, iceberg_schema,
    view_columns, view_sql, view_reads, layout,
    snapshot_id, row_count, size_bytes, file_count, project_docs, content_version, merged_version,
    last_write_at, dropped_at, purge_after, changed_in, forked_from, own_commits, is_under_policy,
    coalesce((SELECT b.fresh_at FROM branch_layers AS u CROSS JOIN builds AS b WHERE u.branch_id = l.branch_id
      AND b.branch_id = u.layer_id AND b.table_key = h.key AND b.fresh_at IS NOT NULL ORDER BY u.depth LIMIT 1),
      t.fresh_at) AS fresh_at,
    (SELECT m.namespace FROM table_heads AS m WHERE m.table_id = t.id AND m.branch_id = t.environment_id
      AND m.to_version IS NULL) AS main_namespace
  FROM branch_layers AS l CROSS JOIN table_heads AS h CROSS JOIN tables AS t
  WHERE h.branch_id = l.layer_id AND t.id = h.table_id AND h.from_version <= l.version
    AND (h.to_version IS NULL OR h.to_version > l.version)
    AND NOT EXISTS (SELECT 1 FROM branch_layers AS u CROSS JOIN table_heads AS x WHERE u.branch_id = l.branch_id
      AND u.depth < l.depth AND x.table_id = h.table_id AND x.branch_id = u.layer_id AND x.from_version <= u.version
      AND (x.to_version IS NULL OR x.to_version > u.version))
    AND (h.dropped_at IS NOT NULL OR NOT EXISTS (SELECT 1 FROM branch_layers AS u CROSS JOIN table_heads AS x
      WHERE u.branch_id = l.branch_id AND u.depth < l.depth AND x.branch_id = u.layer_id AND x.key = h.key
      AND x.from_version <= u.version AND (x.to_version IS NULL OR x.to_version > u.version) AND x.dropped_at IS NULL));
)sql";

constexpr std::string_view hot_tier = R"sql(
ALTER TABLE instance ADD COLUMN last_erasure TEXT NOT NULL DEFAULT '';
)sql";

constexpr std::array scripts_in_order{foundation,
                                      care_and_undo,
                                      teams,
                                      refresh_and_lineage,
                                      programs_and_artifacts,
                                      change_capture,
                                      safe_defaults,
                                      versioned_catalog,
                                      branches_and_whole_runs,
                                      inheritance_and_sign_in,
                                      hot_tier};

}  // namespace

std::span<const std::string_view> migrations() { return scripts_in_order; }

std::int64_t applied_migrations(Connection& connection) {
  connection.run_script("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY, applied_at TEXT NOT NULL)");
  Json rows = Json::array();
  connection.run("SELECT coalesce(max(number), 0) AS number FROM migrations", {}, &rows);
  return integer_of(rows.front(), "number");
}

void migrate(Connection& connection, std::span<const std::string_view> scripts) {
  const std::int64_t applied = applied_migrations(connection);
  if (applied > std::ssize(scripts)) {
    throw Error(ErrorKind::conflict,
                std::format("The metastore is at version {}, and this Lochan knows only {}.", applied, scripts.size()),
                "Run the newer release that last used it.");
  }
  for (std::int64_t number = applied + 1; number <= std::ssize(scripts); ++number) {
    connection.run_script(std::string(scripts[number - 1]));
    const std::array<Json, 2> values{number, iso_now()};
    connection.run("INSERT INTO migrations VALUES (?1, ?2)", values, nullptr);
  }
}

}  // namespace lochan::metastore
