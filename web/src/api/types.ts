// The API's replies. `./dev docs` writes this file from the server's OpenAPI description: do not edit it.

export interface AccessChange {
  entry: string | null;
  op: string;
  text: string;
}

export interface AccessExplanation {
  active: boolean;
  groups: string[];
  note: string | null;
  permissions: Permission[];
  policies: PolicyInForce[];
  principal: string;
  scope: ExplainedScope;
}

export interface AccessOverride {
  at: string | null;
  by: string | null;
  reason: string | null;
  scope: string;
  text: string;
}

export interface AccessPlan {
  changed: AccessChange[];
  creates: AccessChange[];
  drift: AccessOverride[];
  file_name: string;
  file_sha256: string;
  fingerprint: string;
  manages: string[];
  problems: string[];
  releases: string[];
  removals: AccessChange[];
  starts: string[];
}

export interface AccessStatus {
  overrides: AccessOverride[];
  scopes: ManagedScope[];
}

export interface AccessText {
  text: string;
}

export interface AppliedAccess {
  applied_at: string;
  apply_id: string;
  changed: number;
  created: number;
  file_sha256: string;
  released: string[];
  removed: number;
  source_commit: string | null;
}

export interface Artifact {
  created_at: string;
  current_version: number | null;
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  name: string;
  namespace: string;
  size_bytes: number | null;
  uuid: string;
  versions: number;
}

export interface ArtifactFile {
  path: string;
  sha256: string;
  size: number;
}

export interface ArtifactVersion {
  commit_sha: string | null;
  created_at: string;
  created_by: string;
  deleted_at: string | null;
  deleted_by: string | null;
  file_count: number;
  is_directory: boolean;
  manifest_sha256: string;
  project_version_id: string | null;
  run_id: string | null;
  size_bytes: number;
  task_run_id: string | null;
  version: number;
}

export interface AssetExplanation {
  asset: string;
  last_build: BuildAccount | null;
  last_run: BuildAccount | null;
  obstacle: string | null;
  refresh: string | null;
  repository: string;
  steps: string[];
  write: string | null;
}

export interface AssetSource {
  allow_partial?: string[];
  bad_values?: string;
  capture?: SourceCapture;
  column?: string[];
  cursor?: string;
  cursor_type?: "integer" | "datetime";
  readers?: number;
  safety_lag?: number;
  schema?: string[];
  secret: string;
  start?: string;
  strategy?: "append" | "upsert";
  table: string;
  verify?: boolean;
}

export interface Attempt {
  attempt: number;
  error_message: string | null;
  failure: TaskFailure | null;
  finished_at: string;
  outcome: "succeeded" | "failed" | "timed_out" | "cancelled" | "lost" | "released";
  started_at: string | null;
}

export interface AuditEvent {
  detail: unknown;
  event_type: string;
  id: string;
  occurred_at: string;
  principal: string | null;
  principal_id: string | null;
  securable_environment: string | null;
  securable_kind: "INSTANCE" | "ENVIRONMENT" | "NAMESPACE" | "TABLE";
  securable_namespace: string | null;
  securable_table: string | null;
}

export interface Backup {
  id: string;
  kept_until: string;
  label: string;
  made_at: string;
}

export interface BegunUpload {
  artifact: string;
  created_at: string;
  expires_at: string;
  manifest_sha256: string;
  missing: string[];
  upload_id: string;
}

export interface Branch {
  as_of: string;
  changed_tables: number;
  created_at: string;
  environment: string;
  expires_at: string | null;
  is_plan: boolean;
  left_out?: string[];
  name: string;
  owner: string;
  shared_with: string[];
}

export interface BriefTable {
  columns?: TypedColumn[];
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  last_write_at: string | null;
  name: string;
  namespace: string;
  state: "published" | "not_published" | "kept";
}

export interface BrowserSession {
  expires_at: string;
  session_key: string;
}

export interface BuildAccount {
  finished_at: string;
  reason?: string | null;
  rows_passed_over?: number | null;
  run_id: string;
  steps?: string[];
  way?: "skipped" | "incremental" | "full" | "adopted";
}

export interface Capture {
  caught_up_at: string | null;
  committed_at: string | null;
  created_at: string;
  error: string | null;
  into: string;
  lag_seconds: number | null;
  name: string;
  position: string | null;
  query_id: string | null;
  retained_bytes: number | null;
  source: string | null;
  status: "loading" | "running" | "following" | "retrying" | "stopped" | "failed";
  tables: CaptureTable[];
}

export interface CaptureTable {
  error: string | null;
  hint: string | null;
  load_reason: string | null;
  loaded_at: string | null;
  source: string;
  table: string;
}

export interface ChangedColumn {
  column: string;
  rows: number;
  share: number;
}

export interface ChangedProperties {
  missing: string[];
  removed: string[];
  updated: string[];
}

export interface Check {
  dbt?: DbtNode;
  description: string | null;
  name: string;
  on_failure: "block" | "warn" | "keep";
  path: string;
  reads: string[];
  sql: string | null;
  sql_line: number;
  table: string;
  verdict_sql?: string;
}

export interface CheckResult {
  check: string;
  checked_snapshot_id: string | null;
  error: string | null;
  failing_rows: number | null;
  finished_at: string;
  name: string;
  on_failure: "block" | "warn" | "keep";
  outcome: "passed" | "warned" | "failed" | "errored";
  path: string;
  policy_applied: boolean;
  policy_note: string | null;
  query_run_id: string;
  rollback_outcome: "rolled_back" | "nothing_written" | "unpublished" | "not_a_table" | null;
  run_id: string;
  started_at: string;
  table: string;
  table_id: string | null;
  task: string;
}

export interface CiScope {
  environment: string;
  expires_at: string | null;
  kinds: ("deploy" | "dry_run")[];
  repository: string;
  rule_id: string;
  sha: string | null;
  used: boolean;
}

export interface CiToken {
  environment: string;
  expires_at: string | null;
  kinds: ("deploy" | "dry_run")[];
  principal: string;
  repository: string;
  rule_id: string;
  sha: string | null;
  token: string;
  used: boolean;
}

export interface Column {
  description: string | null;
  description_source: "project" | "edited" | null;
  name: string;
  nullable: boolean;
  tags?: string[];
  type: string;
}

export interface CommittedVersion {
  commit_sha: string | null;
  created_at: string;
  created_by: string;
  deleted_at: string | null;
  deleted_by: string | null;
  file_count: number;
  files: ArtifactFile[];
  files_reused: number;
  files_sent: number;
  is_directory: boolean;
  manifest_sha256: string;
  project_version_id: string | null;
  run_id: string | null;
  size_bytes: number;
  task_run_id: string | null;
  version: number;
}

export interface CopyProgress {
  done: number;
  running: RunningCopy[];
  total: number;
}

export interface CopyReport {
  bad_values?: Record<string, number>;
  error?: string;
  files?: number;
  hint?: string | null;
  method?: string;
  mode?: "full" | "baseline" | "incremental" | "reload" | "changes";
  notices?: string[];
  null_cursors?: number;
  rows?: number | null;
  rows_compared?: number;
  rows_deleted?: number;
  rows_read?: number;
  seconds?: number;
  source: string;
  status?: "pending" | "running" | "completed" | "skipped" | "failed";
  table?: string;
  verified?: boolean | null;
  watermark?: string | null;
}

export interface DbtNode {
  fingerprint: string;
  id: string;
  is_unit_test?: boolean;
  packages?: string[];
  runs_python?: boolean;
}

export interface DeclaredAsset {
  close_missing: boolean;
  columns: Record<string, string>;
  dbt?: DbtNode;
  depends_on: string[];
  description: string | null;
  details: Record<string, unknown>;
  engine: "duckdb" | "spark";
  evolve_schema: boolean;
  fingerprint: string;
  key: string[];
  materialize: "table" | "view";
  name: string;
  owner: string | null;
  partition_by: string[];
  path: string;
  python: PythonCall | null;
  reads: string[];
  refresh: "auto" | "incremental" | "full";
  retries: number;
  retry_delay_seconds: number;
  sort_by: string[];
  source: AssetSource | null;
  sql: string | null;
  sql_line: number;
  tags: string[];
  timeout_seconds: number | null;
  valid_from: string | null;
  watermark: string | null;
  write: "replace" | "append" | "merge" | "history" | "incremental" | "snapshot" | null;
}

export interface DeletedVersion {
  commit_sha: string | null;
  created_at: string;
  created_by: string;
  deleted_at: string | null;
  deleted_by: string | null;
  file_count: number;
  freed_bytes: number;
  freed_files: number;
  is_directory: boolean;
  kept: KeptFiles[];
  kept_bytes: number;
  kept_files: number;
  manifest_sha256: string;
  project_version_id: string | null;
  run_id: string | null;
  size_bytes: number;
  task_run_id: string | null;
  uuid: string;
  version: number;
}

export interface Dependent {
  columns: string[];
  depth: number;
  effect: "rows" | "columns" | "opaque";
  repository: string | null;
  table: string;
}

export interface Deploy {
  breaks?: string[];
  checks: DeployedCheck[];
  created_at: string;
  diff: DeployDiff | null;
  environment: string;
  error_message: string | null;
  finished_at: string | null;
  hidden_adopted: number;
  id: string;
  inherited_policies?: PolicyInForce[];
  jobs: string[];
  kind: "deploy" | "dry_run" | "rollback" | "build";
  lost_columns?: string[];
  principal_id: string;
  problems: string[];
  project_version_id: string | null;
  repository: string;
  requested_ref: string | null;
  resolved_sha: string | null;
  rollback_to_project_version_id: string | null;
  started_at: string | null;
  status: "queued" | "running" | "succeeded" | "failed";
  unit_tests?: UnitTestResult[];
  waiting_for: WaitingReason | null;
  warnings: string[];
}

export interface DeployDiff {
  added: string[];
  adopted: string[];
  hints: string[];
  jobs_added: string[];
  jobs_changed: string[];
  jobs_removed: string[];
  materialization_changed: string[];
  metadata_changed: string[];
  removed: string[];
  sql_changed: string[];
}

export interface DeployedCheck {
  name: string;
  on_failure: "block" | "warn" | "keep";
}

export interface Deployment {
  commit_sha: string | null;
  project_version_id: string;
  repository: string;
  run_as: string | null;
  updated_at: string;
}

export interface DroppedTable {
  dropped_at: string;
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  name: string;
  namespace: string;
  purge_after: string;
  restorable: boolean;
  uuid: string;
}

export interface Environment {
  deleted_at: string | null;
  is_protected: boolean;
  name: string;
  owns_storage: boolean;
  properties: Record<string, string>;
  purge_after: string | null;
  retention_days: number | null;
  storage_options: Record<string, string>;
  storage_root: string;
  storage_secret_ref: string | null;
}

export interface ExplainedScope {
  environment: string | null;
  kind: "INSTANCE" | "ENVIRONMENT" | "NAMESPACE" | "TABLE";
  namespace: string | null;
  table: string | null;
}

export interface ExternalTable {
  description: string | null;
  description_source: "project" | "edited" | null;
  expires_at: string | null;
  expires_soon: boolean;
  file_count: number | null;
  format: "csv" | "json" | "parquet" | null;
  hidden_references: number;
  inherited_policies?: PolicyInForce[];
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  last_write_at: string | null;
  location_pattern: string | null;
  metadata_location: string | null;
  name: string;
  namespace: string;
  notices: string[];
  partition_by: string[];
  references: ViewReference[];
  row_count: number | null;
  schema: Column[];
  size_bytes: number | null;
  snapshot_id: string | null;
  sort_by: string[];
  sql: string | null;
  state: "published" | "not_published" | "kept";
  state_message: string | null;
  uuid: string;
}

export interface FoundPondTable {
  pond: PondName;
  table: string;
  write: string | null;
}

export interface Grant {
  action: "READ_ENVIRONMENT" | "READ_NAMESPACE" | "READ_TABLE" | "SUBMIT_QUERY" | "CREATE_TABLE" | "WRITE_TABLE" | "CREATE_BRANCH" | "CREATE_NAMESPACE" | "MANAGE_NAMESPACE" | "DROP_NAMESPACE" | "DROP_TABLE" | "MANAGE_CONNECTION" | "MAINTAIN_TABLE" | "MANAGE_SECRET" | "DEPLOY" | "RUN" | "MANAGE_ENVIRONMENT" | "MANAGE_PRINCIPAL" | "MANAGE_GROUP" | "MANAGE_TOKEN" | "MINT_TASK_TOKEN" | "MANAGE_GRANT" | "MANAGE_POLICY" | "READ_AUDIT_LOG" | "MANAGE_REPOSITORY" | "MANAGE_PACKAGE_INDEX" | "READ_QUERY_TEXT" | null;
  environment: string | null;
  granted_at: string;
  granted_by: string | null;
  group_id: string | null;
  id: string;
  kind: "INSTANCE" | "ENVIRONMENT" | "NAMESPACE" | "TABLE";
  namespace: string | null;
  note: string | null;
  principal_id: string | null;
  role: "VIEWER" | "ANALYST" | "DATA_SCIENTIST" | "DATA_ENGINEER" | "ADMIN" | null;
  subject: string | null;
  table: string | null;
}

export interface GraphColumn {
  from: TableColumn[];
  name: string;
  type: string;
}

export interface GraphNode {
  labels: string[];
  parents: number[];
  table: string;
}

export interface GraphTable {
  built_at: string | null;
  changed_at: string | null;
  columns?: GraphColumn[];
  fresh_at: string | null;
  has_failed_check: boolean;
  hidden_reads: number;
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT" | null;
  name: string;
  reads: string[];
  repository: string | null;
  run_id: string | null;
  state: "published" | "not_published" | "kept" | null;
  task_status: "pending" | "ready" | "running" | "succeeded" | "failed" | "upstream_failed" | "cancelled" | null;
}

export interface Group {
  created_at: string;
  id: string;
  name: string;
}

export interface HeldWork {
  claimed_at: string | null;
  id: string;
  kind: "query" | "deploy" | "task";
}

export interface Impact {
  column: string | null;
  dependents: Dependent[];
  hidden: number;
  table: string;
}

export interface InstanceInfo {
  artifact_limits: UploadLimits;
  is_local: boolean;
  version: string;
}

export interface IssuedToken {
  expires_at: string | null;
  key_id: string;
  name?: string;
  token: string;
}

export interface Job {
  cron: string | null;
  downstream: boolean;
  exclude?: string[];
  freshness_seconds: number | null;
  name: string;
  notify_format: "json" | "slack" | "teams";
  on_change: boolean;
  on_deploy: boolean;
  publish?: "together" | "all_or_nothing" | "each";
  select: string[];
  timezone: string;
  upstream: boolean;
  webhook: string | null;
}

export interface JobDetails {
  cron: string | null;
  downstream: boolean;
  environment: string;
  last_run_at: string | null;
  last_run_id: string | null;
  last_run_status: "queued" | "running" | "succeeded" | "failed" | "cancelled" | null;
  last_run_trigger: "manual" | "api" | "schedule" | "change" | "freshness" | "deploy" | null;
  name: string;
  next_run_at: string | null;
  next_run_local: string | null;
  paused: boolean;
  repository: string;
  select: string[];
  state: "scheduled" | "paused" | "no schedule" | "waiting" | "waiting to start" | "no run principal" | "run principal unusable";
  timezone: string | null;
  triggers: JobTrigger[];
  upstream: boolean;
  waiting_for: JobObstacle | null;
  waits_for_run_id: string | null;
}

export interface JobObstacle {
  code: "job_starts_soon" | "job_waits" | "no_run_principal" | "run_principal_unusable";
  message: string;
}

export interface JobTrigger {
  cron: string | null;
  kind: "schedule" | "freshness" | "on_change" | "on_deploy" | "on_demand";
  next_run_at: string | null;
  paused: boolean | null;
  seconds?: number;
  timezone: string | null;
}

export interface JobWaits {
  waiting: WaitingStart;
}

export interface KeptByMaintenance {
  files_in_use?: number;
  files_of_backups?: number;
  files_of_branches?: number;
  metastore_logs?: number;
  recent_files?: number;
  snapshots?: number;
  unfinished_work?: number;
}

export interface KeptFiles {
  bytes: number;
  files: number;
  reason: "other_version" | "open_upload" | "left_to_sweep" | null;
}

export interface LastMaintenance {
  bytes_deleted: number | null;
  files_compacted: number | null;
  files_deleted: number | null;
  finished_at: string;
  run_id: string;
  snapshots_expired: number | null;
  status: "succeeded" | "conflict" | "failed";
  tags_removed: number | null;
}

export interface LineageEdge {
  created_at: string;
  query_run_id: string;
  source_id: string;
  source_snapshot_id: string | null;
  target_id: string;
  target_snapshot_id: string | null;
}

export interface LineageGraph {
  hidden_tables: number;
  tables: GraphTable[];
}

export interface LineageNode {
  dropped: boolean;
  id: string;
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  name: string;
}

export interface ListedQuery {
  created_at: string;
  error_cause: "not_found" | "permission_denied" | "result_too_large" | "timeout" | "out_of_memory" | "cancelled" | "worker_lost" | "internal" | "invalid_query" | null;
  finished_at: string | null;
  id: string;
  kind: "read" | "write" | "encode" | "trace" | "load" | "policy" | "external" | "ingest" | "maintenance" | "care" | "diff";
  principal_id: string;
  started_at: string | null;
  status: "QUEUED" | "RUNNING" | "SUCCEEDED" | "FAILED" | "CANCELLED";
  submitter: string;
  target: string | null;
  waiting_for: WaitingReason | null;
}

export interface Maintenance {
  report: MaintenanceReport | null;
  request: MaintenanceRequest;
}

export interface MaintenanceReport {
  bytes_deleted: number;
  conflict: boolean;
  dry_run: boolean;
  files_compacted: number;
  files_deleted: number;
  files_written: number;
  kept: KeptByMaintenance;
  snapshots_expired: number;
  tags_removed: number;
}

export interface MaintenanceRequest {
  dry_run: boolean;
  is_unasked?: boolean;
  keep_days: number;
  keep_last: number;
  older_than_hours: number;
  only_compacts?: boolean;
}

export interface ManagedScope {
  applied_at: string;
  applied_by: string;
  environment_id: string;
  file_name: string;
  file_sha256: string;
  scope: string;
  source_commit: string | null;
}

export interface MergedBranch {
  name: string;
  tables: string[];
}

export interface NamedTable {
  name: string;
  namespace: string;
}

export interface Namespace {
  path: string;
  properties: Record<string, string>;
}

export interface Notice {
  notice: string;
}

export interface Notification {
  attempts: number;
  delivered_at: string | null;
  event: "failed" | "recovered" | "test";
  id: string;
  job: string;
  last_result: string | null;
  max_attempts: number;
  next_attempt_at: string | null;
  repository: string;
  run_id: string | null;
  state: "pending" | "delivered" | "failed";
}

export interface OriginColumn {
  column: string;
  ref: string;
}

export interface Orphan {
  repository: string;
  table: string;
}

export interface OrphanedLocation {
  bytes: number;
  bytes_deleted: number;
  deleted: boolean;
  files: number;
  files_deleted: number;
  kept_because: string | null;
  location: string;
  newest_file_at: string;
  recent: boolean;
}

export interface OrphanedLocations {
  complete: boolean;
  environment: string;
  locations: OrphanedLocation[];
  older_than_days: number;
}

export interface Orphans {
  hidden: number;
  orphans: Orphan[];
}

export interface PackageIndex {
  created_at: string;
  created_by: string;
  credential_secret: string | null;
  id: string;
  name: string;
  updated_at: string;
  url: string;
}

export interface PageAuditEvent {
  items: AuditEvent[];
  next_cursor: string | null;
}

export interface PageCheckResult {
  items: CheckResult[];
  next_cursor: string | null;
}

export interface PageUpload {
  items: Upload[];
  next_cursor: string | null;
}

export interface Permission {
  action: "READ_ENVIRONMENT" | "READ_NAMESPACE" | "READ_TABLE" | "SUBMIT_QUERY" | "CREATE_TABLE" | "WRITE_TABLE" | "CREATE_BRANCH" | "CREATE_NAMESPACE" | "MANAGE_NAMESPACE" | "DROP_NAMESPACE" | "DROP_TABLE" | "MANAGE_CONNECTION" | "MAINTAIN_TABLE" | "MANAGE_SECRET" | "DEPLOY" | "RUN" | "MANAGE_ENVIRONMENT" | "MANAGE_PRINCIPAL" | "MANAGE_GROUP" | "MANAGE_TOKEN" | "MINT_TASK_TOKEN" | "MANAGE_GRANT" | "MANAGE_POLICY" | "READ_AUDIT_LOG" | "MANAGE_REPOSITORY" | "MANAGE_PACKAGE_INDEX" | "READ_QUERY_TEXT";
  allowed: boolean;
  reason: string;
  via: WayToRight[];
}

export interface PersonalToken {
  created_at: string;
  expires_at: string | null;
  key_id: string;
  last_used_at: string | null;
  name: string;
}

export interface Policy {
  column?: string;
  created_at: string;
  created_by: string;
  environment: string;
  except_groups?: string[];
  expression: string;
  group_id: string | null;
  id: string;
  is_past_only?: boolean;
  is_table_dropped?: boolean;
  namespace: string | null;
  notice?: string;
  principal_id: string | null;
  subject: string | null;
  table: string | null;
  tag?: string;
}

export interface PolicyInForce {
  column: string | null;
  effect: "filtered" | "closed" | "masked" | "nulled" | "beneath";
  expression: string | null;
  from_column: string | null;
  from_table: string | null;
  is_inherited: boolean;
  kind: "row_filter" | "column_mask";
  policy_id: string;
  subject: string | null;
  table: string;
  tag: string | null;
}

export interface PondLineage {
  columns?: Record<string, string | Record<string, string | OriginColumn[]>>;
  id: string;
  major: number;
  name: string;
  parents?: Record<string, string | Record<string, string | OriginColumn[]>>;
  ripples: Ripple[];
  version: string | null;
}

export interface PondLineages {
  ponds: PondLineage[];
}

export interface PondName {
  id: string;
  major: number;
  name: string;
  version: string | null;
}

export interface PondObject {
  ext: string;
  f: string;
  is_dir: boolean;
  name: string;
  size: number;
}

export interface PondObjects {
  name?: string;
  objects?: PondObject[];
}

export interface PondStatus {
  end_f: string | null;
  gen: number;
  has_pull: boolean;
  id: string;
  kind: "inlet" | "pond" | "outlet";
  last_run_id: string | null;
  major: number;
  name: string;
  start_f: string | null;
  status: "idle" | "queued" | "running" | "blocked" | "failed" | "killed";
  target_f: string | null;
  triggers: PondTrigger[];
  version: string | null;
}

export interface PondStatuses {
  edges: string[][];
  ponds: PondStatus[];
}

export interface PondTrigger {
  cron: string | null;
  job: string;
  job_state: "scheduled" | "paused" | "no schedule" | "waiting" | "waiting to start" | "no run principal" | "run principal unusable";
  kind: "schedule" | "freshness" | "on_change" | "on_deploy" | "on_demand";
  next_run_at: string | null;
  paused: boolean | null;
  seconds?: number;
  timezone: string | null;
}

export interface Principal {
  created_at: string;
  id: string;
  is_active: boolean;
  name: string;
  type: "USER" | "SERVICE_ACCOUNT";
}

export interface ProjectVersion {
  code_sha256: string;
  code_uri: string;
  commit_sha: string | null;
  created_at: string;
  deployed_by: string;
  environment: string;
  id: string;
  manifest: VisibleManifest;
  repository: string;
}

export interface PythonCall {
  decimals: "exact" | "float";
  function: string;
  indexes: string[];
  inputs: Record<string, string>;
  keep_versions: number | null;
  may_round: boolean;
  output: "table" | "artifact";
  stream: string[];
  takes_context: boolean;
}

export interface QueryStatus {
  capture?: string | null;
  columns?: Record<string, number> | null;
  copying?: CopyProgress | null;
  created_at: string;
  diff?: TableDiff[] | null;
  error_cause: "not_found" | "permission_denied" | "result_too_large" | "timeout" | "out_of_memory" | "cancelled" | "worker_lost" | "internal" | "invalid_query" | null;
  error_hint: string | null;
  error_message: string | null;
  error_type: string | null;
  files_written: number | null;
  finished_at: string | null;
  has_rows?: boolean;
  id: string;
  kind: "read" | "write" | "encode" | "trace" | "load" | "policy" | "external" | "ingest" | "maintenance" | "care" | "diff";
  lineage: string[];
  maintenance: Maintenance | null;
  notices: string[];
  progress: number | null;
  query_id: string;
  result_text?: string;
  row_count: number | null;
  rows_deleted: number | null;
  rows_inserted: number | null;
  rows_updated: number | null;
  rows_written: number | null;
  schema_diff: SchemaChanges | null;
  snapshot_id: string | null;
  snapshots?: SnapshotRows[];
  source?: string | null;
  started_at: string | null;
  status: "QUEUED" | "RUNNING" | "SUCCEEDED" | "FAILED" | "CANCELLED";
  tables?: CopyReport[] | null;
  target: string | null;
  waiting_for: WaitingReason | null;
  watermark: string | null;
  write_mode: "create" | "replace" | "append" | "view" | "merge" | "insert" | "update" | "delete" | "alter" | "rename" | "drop" | null;
}

export interface QuerySummary {
  created_at: string;
  error_cause: "not_found" | "permission_denied" | "result_too_large" | "timeout" | "out_of_memory" | "cancelled" | "worker_lost" | "internal" | "invalid_query" | null;
  finished_at: string | null;
  id: string;
  kind: "read" | "write" | "encode" | "trace" | "load" | "policy" | "external" | "ingest" | "maintenance" | "care" | "diff";
  started_at: string | null;
  status: "QUEUED" | "RUNNING" | "SUCCEEDED" | "FAILED" | "CANCELLED";
  target: string | null;
  waiting_for: WaitingReason | null;
}

export interface RefreshReport {
  reason?: string | null;
  rows_passed_over?: number | null;
  steps?: string[];
  way?: "skipped" | "incremental" | "full" | "adopted";
}

export interface Release {
  column: string | null;
  created_at: string;
  created_by: string;
  environment: string;
  has_lapsed: boolean;
  id: string;
  reason: string;
  table: string;
}

export interface Repository {
  created_at: string;
  created_by: string;
  credential_secret: string | null;
  credential_username: string | null;
  default_ref: string | null;
  id: string;
  kind: "local" | "https" | "ssh";
  name: string;
  ssh_known_hosts: string | null;
  updated_at: string;
  url: string;
}

export interface Retention {
  days: number | null;
  expires_at: string | null;
  kept: "protected" | "project_asset" | null;
  last_activity_at: string;
  name: string;
  namespace: string;
  never: boolean;
  on: string | null;
  set_at: string | null;
  set_by: string | null;
  source: "table" | "environment" | null;
  uuid: string;
}

export interface Ripple {
  f: string | null;
  hidden_reads: number;
  reads: RippleRead[];
  ripple: string;
  writes: string[];
}

export interface RippleRead {
  source: string | null;
  table: string;
}

export interface RuleVerdict {
  reasons: string[];
  rule_id: string;
}

export interface Run {
  cancel_requested: boolean;
  commit_sha: string | null;
  created_at: string;
  environment: string;
  error_message: string | null;
  failed_tasks: number;
  finished_at: string | null;
  hidden_tasks: number;
  id: string;
  job: string | null;
  kind: "full" | "selection" | "resume" | "undo";
  missed: number | null;
  notifications: Notification[];
  project_version_id: string;
  publish: "together" | "all_or_nothing" | "each";
  repository: string;
  resumed_from_run_id: string | null;
  revision: number;
  run_as: string;
  scheduled_for: string | null;
  selection: RunSelection;
  started_at: string | null;
  status: "queued" | "running" | "succeeded" | "failed" | "cancelled";
  task_count: number;
  tasks: Task[];
  trigger: "manual" | "api" | "schedule" | "change" | "freshness" | "deploy" | null;
  triggered_by: string;
  undoes_run_id: string | null;
  unpublished: string[];
}

export interface RunSelection {
  changed?: boolean;
  downstream: boolean;
  exclude?: string[];
  full_refresh?: boolean;
  restate_from?: string;
  restate_to?: string;
  select: string[];
  upstream: boolean;
}

export interface RunSummary {
  cancel_requested: boolean;
  commit_sha: string | null;
  created_at: string;
  environment: string;
  error_message: string | null;
  failed_tasks: number;
  finished_at: string | null;
  id: string;
  job: string | null;
  kind: "full" | "selection" | "resume" | "undo";
  missed: number | null;
  project_version_id: string;
  publish: "together" | "all_or_nothing" | "each";
  repository: string;
  resumed_from_run_id: string | null;
  revision: number;
  run_as: string;
  scheduled_for: string | null;
  selection: RunSelection;
  started_at: string | null;
  status: "queued" | "running" | "succeeded" | "failed" | "cancelled";
  task_count: number;
  trigger: "manual" | "api" | "schedule" | "change" | "freshness" | "deploy" | null;
  triggered_by: string;
  undoes_run_id: string | null;
}

export interface RunningCopy {
  estimated_rows: number | null;
  rows_read: number;
  seconds: number;
  source: string;
}

export interface SampleRow {
  change: "added" | "removed" | "changed";
  key: (string | null)[];
  values: SampleValue[];
}

export interface SampleValue {
  after: string | null;
  before: string | null;
  column: string;
}

export interface SchedulerStatus {
  active_runs: number;
  heartbeat_at: string | null;
  holder: string | null;
  pending: number;
  ready: number;
  running: number;
}

export interface SchemaChanges {
  added: string[];
  dropped: string[];
  renamed: string[];
  retyped: string[];
}

export interface SearchResult {
  column: string | null;
  column_type: string | null;
  job: string | null;
  kind: "table" | "column" | "run" | "principal";
  matched: string;
  name: string;
  namespace: string | null;
  principal: string | null;
  principal_type: "USER" | "SERVICE_ACCOUNT" | null;
  repository: string | null;
  run_id: string | null;
  snippet: string | null;
  status: string | null;
  table: string | null;
  table_kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT" | null;
}

export interface SearchResults {
  has_more: boolean;
  limit: number;
  offset: number;
  results: SearchResult[];
}

export interface Secret {
  created_at: string;
  created_by: string;
  environment: string;
  format_version: number;
  id: string;
  key_id: string;
  name: string;
  use: "environment" | "connection" | "repository" | "package_index" | null;
  use_target: string | null;
  use_target_url: string | null;
}

export interface ServerStatus {
  detail?: string;
  status: string;
}

export interface SignInLink {
  expires_at: string;
  path: string;
}

export interface SignInMethods {
  provider: string | null;
}

export interface Snapshot {
  added_rows: number | null;
  committed_at: string;
  delete_file_count: number | null;
  file_count: number | null;
  is_ancestor: boolean;
  is_current: boolean;
  operation: string | null;
  parent_snapshot_id: string | null;
  refs: string[];
  removed_rows: number | null;
  run_id: string | null;
  snapshot_id: string;
}

export interface SnapshotRows {
  rows: number;
  snapshot_id: string;
}

export interface SourceCapture {
  allow_partial?: string[];
  bad_values?: string;
  column?: string[];
  commit_interval?: number;
  follow: boolean;
  into: string;
  name: string;
  readers?: number;
  safety_lag?: number;
  schema?: string[];
  secret: string;
  tables: Record<string, SourceCaptureTable>;
  verify?: boolean;
}

export interface SourceCaptureTable {
  allow_partial: string[] | null;
  bad_values: string | null;
  partition_by?: string[];
  schema: string[] | null;
  sort_by?: string[];
  table: string;
}

export interface Spark {
  catalog_url: string | null;
  conf: Record<string, string> | null;
  master: string | null;
}

export interface StartedSignIn {
  public_url: string;
  state: string;
  url: string;
}

export interface StoppingCapture {
  is_running: boolean;
}

export interface Table {
  description: string | null;
  description_source: "project" | "edited" | null;
  expires_at: string | null;
  expires_soon: boolean;
  file_count: number | null;
  format: "csv" | "json" | "parquet" | null;
  hidden_references: number;
  inherited_policies?: PolicyInForce[];
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  last_write_at: string | null;
  location_pattern: string | null;
  metadata_location: string | null;
  name: string;
  namespace: string;
  partition_by: string[];
  references: ViewReference[];
  row_count: number | null;
  schema: Column[];
  size_bytes: number | null;
  snapshot_id: string | null;
  sort_by: string[];
  sql: string | null;
  state: "published" | "not_published" | "kept";
  state_message: string | null;
  uuid: string;
}

export interface TableColumn {
  column: string;
  table: string;
}

export interface TableDiff {
  change: "created" | "changed" | "renamed" | "dropped";
  changed_columns: ChangedColumn[];
  changed_on_main: boolean;
  columns: SchemaChanges;
  earlier_name: string | null;
  key: string[];
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  notice: string | null;
  rows_added: number | null;
  rows_changed: number | null;
  rows_removed: number | null;
  samples: SampleRow[];
  table: string;
  written_under_policy: boolean;
}

export interface TableFiles {
  columns: string[];
  file_count: number | null;
  snapshot_id: string | null;
}

export interface TableHealth {
  checks: CheckResult[];
  days: number;
  last_maintenance: LastMaintenance | null;
  readers: TableReader[] | null;
}

export interface TableLineage {
  depth: number;
  direction: "upstream" | "downstream";
  edges: LineageEdge[];
  hidden_nodes: number;
  nodes: LineageNode[];
  root_id: string;
  truncated: boolean;
}

export interface TableReader {
  last_read_at: string;
  principal: string;
  principal_id: string;
  read_count: number;
}

export interface TableSummary {
  description: string | null;
  description_source: "project" | "edited" | null;
  expires_at: string | null;
  expires_soon: boolean;
  file_count: number | null;
  kind: "TABLE" | "VIEW" | "EXTERNAL" | "ARTIFACT";
  last_write_at: string | null;
  metadata_location: string | null;
  name: string;
  namespace: string;
  row_count: number | null;
  size_bytes: number | null;
  state: "published" | "not_published" | "kept";
  uuid: string;
}

export interface TaggedColumn {
  column: string;
  from_column: string | null;
  from_table: string | null;
  source: "command" | "header" | "lineage";
  table: string;
  tag: string;
}

export interface Task {
  asset: string;
  attempt: number;
  attempts: Attempt[];
  checks: CheckResult[];
  error_message: string | null;
  failure: TaskFailure | null;
  finished_at: string | null;
  id: string;
  kept_check: boolean;
  kind: "sql" | "python" | "spark" | "ingest" | "source_check";
  max_attempts: number;
  next_attempt_at: string | null;
  query_run_id: string | null;
  refresh: RefreshReport | null;
  rows_written: number | null;
  setting_back: boolean;
  started_at: string | null;
  status: "pending" | "ready" | "running" | "succeeded" | "failed" | "upstream_failed" | "cancelled";
  timeout_seconds: number;
  waiting_for: WaitingReason | null;
}

export interface TaskFailure {
  cause: string;
  code: "query_invalid" | "build_failed" | "secret_refused" | "permission_denied" | "upstream_missing" | "upstream_failed" | "memory" | "timeout" | "cancelled" | "worker_lost" | "conflict" | "internal" | "code_changed" | "no_runtime" | "source_failed" | "check_blocked" | "check_error";
  next_step: string;
}

export interface TaskLog {
  asset: string;
  attempts: number;
  complete: boolean;
  more: boolean;
  next_offset: number;
  reset: boolean;
  run_id: string;
  text: string;
}

export interface TokenScope {
  asset_scope: string[];
  environment: string;
}

export interface Trace {
  matched: number;
  more_writes: number;
  row_f: string | null;
  run: WritingRun | null;
  sources: string[];
  table: string;
  window: WriteWindow | null;
  writes: TracedWrite[];
}

export interface TracedInput {
  snapshot_id: string | null;
  table: string;
  writes?: TracedWrite[];
}

export interface TracedWrite {
  committed_at: string | null;
  hidden_inputs: number;
  inputs: TracedInput[];
  operation: string | null;
  principal: string | null;
  query: WritingQuery | null;
  rows?: number;
  run: WritingRun | null;
  snapshot_id: string | null;
}

export interface TrustExplanation {
  matching_rule_ids: string[];
  rules: RuleVerdict[];
  verdict: string;
}

export interface TrustRule {
  conditions: Record<string, string>;
  created_at: string;
  created_by: string;
  enabled: boolean;
  environment: string;
  environment_id: string;
  id: string;
  issuer: string;
  kinds: ("deploy" | "dry_run")[];
  principal: string;
  principal_id: string;
  repository: string;
  repository_id: string;
  start_on_deploy_jobs: boolean;
  updated_at: string;
  updated_by: string;
}

export interface TypedColumn {
  name: string;
  type: string;
}

export interface UndoneRun {
  id: string;
  tables: string[];
  undoes_run_id: string;
}

export interface UnitTestResult {
  asset: string;
  difference: string | null;
  line: number;
  name: string;
  path: string;
}

export interface Upload {
  artifact: string;
  created_at: string;
  expires_at: string;
  manifest_sha256: string;
  upload_id: string;
}

export interface UploadLimits {
  max_bytes: number;
  max_file_bytes: number;
  max_files: number;
}

export interface VersionWithFiles {
  commit_sha: string | null;
  created_at: string;
  created_by: string;
  deleted_at: string | null;
  deleted_by: string | null;
  file_count: number;
  files: ArtifactFile[];
  is_directory: boolean;
  manifest_sha256: string;
  project_version_id: string | null;
  run_id: string | null;
  size_bytes: number;
  task_run_id: string | null;
  version: number;
}

export interface ViewReference {
  id: string | null;
  name: string;
}

export interface VisibleManifest {
  assets: DeclaredAsset[];
  checks: Check[];
  dbt_graph?: GraphNode[];
  default_selection?: string;
  details: Record<string, unknown>;
  hidden_assets: number;
  jobs: Job[];
  properties: Record<string, string>;
  publish?: "together" | "all_or_nothing" | "each";
  repo: string | null;
  version: string | null;
}

export interface WaitingReason {
  ahead?: number;
  attempt?: number;
  code: "no_worker" | "no_worker_of_kind" | "user_limit" | "starting" | "workers_busy" | "upstream" | "retry";
  limit?: number;
  max_attempts?: number;
  message: string;
  next_attempt_at?: string;
  other_workers?: number;
  running?: number;
  slots?: number;
  upstream?: string[];
  upstream_count?: number;
  workers?: number;
}

export interface WaitingStart {
  job: string;
  merged: number;
  message: string;
  missed: number | null;
  requested_at: string;
  requested_by: string | null;
  scheduled_for: string | null;
  trigger: "manual" | "api" | "schedule" | "change" | "freshness" | "deploy";
  waits_for_run_id: string | null;
}

export interface WayToRight {
  grant_id: string;
  group: string | null;
  kind: "role" | "grant" | "group";
  role: "VIEWER" | "ANALYST" | "DATA_SCIENTIST" | "DATA_ENGINEER" | "ADMIN" | null;
  scope: string;
}

export interface WhoAmI {
  ci_token?: CiScope;
  name: string;
  task_token: TokenScope | null;
  type: "USER" | "SERVICE_ACCOUNT";
}

export interface Worker {
  deploy_run_id: string | null;
  heartbeat_at: string;
  host: string | null;
  id: string;
  is_leaving: boolean;
  kept_slots: number;
  query_run_id: string | null;
  slots: number;
  started_at: string;
  status: "alive" | "lost";
  takes: "all" | "interactive" | "pipeline";
  task_run_id: string | null;
  version: string | null;
  work: HeldWork[];
}

export interface WriteWindow {
  f: string | null;
  previous_f: string | null;
}

export interface WritingQuery {
  finished_at: string | null;
  id: string;
  kind: "read" | "write" | "encode" | "trace" | "load" | "policy" | "external" | "ingest" | "maintenance" | "care" | "diff";
  started_at: string | null;
}

export interface WritingRun {
  commit_sha: string | null;
  finished_at: string | null;
  id: string;
  job: string | null;
  repository: string;
  started_at: string | null;
  status: "queued" | "running" | "succeeded" | "failed" | "cancelled";
  task: WritingTask;
  trigger: "manual" | "api" | "schedule" | "change" | "freshness" | "deploy" | null;
  version: string | null;
}

export interface WritingTask {
  copies_database: boolean;
  finished_at: string | null;
  refresh: RefreshReport | null;
  started_at: string | null;
}

export interface WrittenRows {
  files: number | null;
  rows: number | null;
  rows_inserted: number | null;
  rows_updated: number | null;
  schema_diff: SchemaChanges | null;
  snapshot_id: string | null;
}
