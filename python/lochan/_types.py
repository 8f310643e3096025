"""The API's replies. `./dev docs` writes this file from the server's OpenAPI description: do not edit it."""

# ruff: noqa: E501
# fmt: off
from typing import Any, Literal, NotRequired, TypedDict


class AccessChange(TypedDict):
    entry: str | None
    op: str
    text: str


class WayToRight(TypedDict):
    grant_id: str
    group: str | None
    kind: Literal["role", "grant", "group"]
    role: Literal["VIEWER", "ANALYST", "DATA_SCIENTIST", "DATA_ENGINEER", "ADMIN"] | None
    scope: str


class Permission(TypedDict):
    action: Literal["READ_ENVIRONMENT", "READ_NAMESPACE", "READ_TABLE", "SUBMIT_QUERY", "CREATE_TABLE", "WRITE_TABLE", "CREATE_BRANCH", "CREATE_NAMESPACE", "MANAGE_NAMESPACE", "DROP_NAMESPACE", "DROP_TABLE", "MANAGE_CONNECTION", "MAINTAIN_TABLE", "MANAGE_SECRET", "DEPLOY", "RUN", "MANAGE_ENVIRONMENT", "MANAGE_PRINCIPAL", "MANAGE_GROUP", "MANAGE_TOKEN", "MINT_TASK_TOKEN", "MANAGE_GRANT", "MANAGE_POLICY", "READ_AUDIT_LOG", "MANAGE_REPOSITORY", "MANAGE_PACKAGE_INDEX", "READ_QUERY_TEXT"]
    allowed: bool
    reason: str
    via: list[WayToRight]


class PolicyInForce(TypedDict):
    column: str | None
    effect: Literal["filtered", "closed", "masked", "nulled", "beneath"]
    expression: str | None
    from_column: str | None
    from_table: str | None
    is_inherited: bool
    kind: Literal["row_filter", "column_mask"]
    policy_id: str
    subject: str | None
    table: str
    tag: str | None


class ExplainedScope(TypedDict):
    environment: str | None
    kind: Literal["INSTANCE", "ENVIRONMENT", "NAMESPACE", "TABLE"]
    namespace: str | None
    table: str | None


class AccessExplanation(TypedDict):
    active: bool
    groups: list[str]
    note: str | None
    permissions: list[Permission]
    policies: list[PolicyInForce]
    principal: str
    scope: ExplainedScope


class AccessOverride(TypedDict):
    at: str | None
    by: str | None
    reason: str | None
    scope: str
    text: str


class AccessPlan(TypedDict):
    changed: list[AccessChange]
    creates: list[AccessChange]
    drift: list[AccessOverride]
    file_name: str
    file_sha256: str
    fingerprint: str
    manages: list[str]
    problems: list[str]
    releases: list[str]
    removals: list[AccessChange]
    starts: list[str]


class ManagedScope(TypedDict):
    applied_at: str
    applied_by: str
    environment_id: str
    file_name: str
    file_sha256: str
    scope: str
    source_commit: str | None


class AccessStatus(TypedDict):
    overrides: list[AccessOverride]
    scopes: list[ManagedScope]


class AccessText(TypedDict):
    text: str


class AppliedAccess(TypedDict):
    applied_at: str
    apply_id: str
    changed: int
    created: int
    file_sha256: str
    released: list[str]
    removed: int
    source_commit: str | None


class Artifact(TypedDict):
    created_at: str
    current_version: int | None
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    name: str
    namespace: str
    size_bytes: int | None
    uuid: str
    versions: int


class ArtifactFile(TypedDict):
    path: str
    sha256: str
    size: int


class ArtifactVersion(TypedDict):
    commit_sha: str | None
    created_at: str
    created_by: str
    deleted_at: str | None
    deleted_by: str | None
    file_count: int
    is_directory: bool
    manifest_sha256: str
    project_version_id: str | None
    run_id: str | None
    size_bytes: int
    task_run_id: str | None
    version: int


class BuildAccount(TypedDict):
    finished_at: str
    reason: NotRequired[str | None]
    rows_passed_over: NotRequired[int | None]
    run_id: str
    steps: NotRequired[list[str]]
    way: NotRequired[Literal["skipped", "incremental", "full", "adopted"]]


class AssetExplanation(TypedDict):
    asset: str
    last_build: BuildAccount | None
    last_run: BuildAccount | None
    obstacle: str | None
    refresh: str | None
    repository: str
    steps: list[str]
    write: str | None


class SourceCaptureTable(TypedDict):
    allow_partial: list[str] | None
    bad_values: str | None
    partition_by: NotRequired[list[str]]
    schema: list[str] | None
    sort_by: NotRequired[list[str]]
    table: str


class SourceCapture(TypedDict):
    allow_partial: NotRequired[list[str]]
    bad_values: NotRequired[str]
    column: NotRequired[list[str]]
    commit_interval: NotRequired[int]
    follow: bool
    into: str
    name: str
    readers: NotRequired[int]
    safety_lag: NotRequired[int]
    schema: NotRequired[list[str]]
    secret: str
    tables: dict[str, SourceCaptureTable]
    verify: NotRequired[bool]


class AssetSource(TypedDict):
    allow_partial: NotRequired[list[str]]
    bad_values: NotRequired[str]
    capture: NotRequired[SourceCapture]
    column: NotRequired[list[str]]
    cursor: NotRequired[str]
    cursor_type: NotRequired[Literal["integer", "datetime"]]
    readers: NotRequired[int]
    safety_lag: NotRequired[int]
    schema: NotRequired[list[str]]
    secret: str
    start: NotRequired[str]
    strategy: NotRequired[Literal["append", "upsert"]]
    table: str
    verify: NotRequired[bool]


class TaskFailure(TypedDict):
    cause: str
    code: Literal["query_invalid", "build_failed", "secret_refused", "permission_denied", "upstream_missing", "upstream_failed", "memory", "timeout", "cancelled", "worker_lost", "conflict", "internal", "code_changed", "no_runtime", "source_failed", "check_blocked", "check_error"]
    next_step: str


class Attempt(TypedDict):
    attempt: int
    error_message: str | None
    failure: TaskFailure | None
    finished_at: str
    outcome: Literal["succeeded", "failed", "timed_out", "cancelled", "lost", "released"]
    started_at: str | None


class AuditEvent(TypedDict):
    detail: Any
    event_type: str
    id: str
    occurred_at: str
    principal: str | None
    principal_id: str | None
    securable_environment: str | None
    securable_kind: Literal["INSTANCE", "ENVIRONMENT", "NAMESPACE", "TABLE"]
    securable_namespace: str | None
    securable_table: str | None


class Backup(TypedDict):
    id: str
    kept_until: str
    label: str
    made_at: str


class BegunUpload(TypedDict):
    artifact: str
    created_at: str
    expires_at: str
    manifest_sha256: str
    missing: list[str]
    upload_id: str


class Branch(TypedDict):
    as_of: str
    changed_tables: int
    created_at: str
    environment: str
    expires_at: str | None
    is_plan: bool
    left_out: NotRequired[list[str]]
    name: str
    owner: str
    shared_with: list[str]


class TypedColumn(TypedDict):
    name: str
    type: str


class BriefTable(TypedDict):
    columns: NotRequired[list[TypedColumn]]
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    last_write_at: str | None
    name: str
    namespace: str
    state: Literal["published", "not_published", "kept"]


class BrowserSession(TypedDict):
    expires_at: str
    session_key: str


class CaptureTable(TypedDict):
    error: str | None
    hint: str | None
    load_reason: str | None
    loaded_at: str | None
    source: str
    table: str


class Capture(TypedDict):
    caught_up_at: str | None
    committed_at: str | None
    created_at: str
    error: str | None
    into: str
    lag_seconds: float | None
    name: str
    position: str | None
    query_id: str | None
    retained_bytes: int | None
    source: str | None
    status: Literal["loading", "running", "following", "retrying", "stopped", "failed"]
    tables: list[CaptureTable]


class ChangedColumn(TypedDict):
    column: str
    rows: int
    share: float


class ChangedProperties(TypedDict):
    missing: list[str]
    removed: list[str]
    updated: list[str]


class DbtNode(TypedDict):
    fingerprint: str
    id: str
    is_unit_test: NotRequired[bool]
    packages: NotRequired[list[str]]
    runs_python: NotRequired[bool]


class Check(TypedDict):
    dbt: NotRequired[DbtNode]
    description: str | None
    name: str
    on_failure: Literal["block", "warn", "keep"]
    path: str
    reads: list[str]
    sql: str | None
    sql_line: int
    table: str
    verdict_sql: NotRequired[str]


class CheckResult(TypedDict):
    check: str
    checked_snapshot_id: int | None
    error: str | None
    failing_rows: int | None
    finished_at: str
    name: str
    on_failure: Literal["block", "warn", "keep"]
    outcome: Literal["passed", "warned", "failed", "errored"]
    path: str
    policy_applied: bool
    policy_note: str | None
    query_run_id: str
    rollback_outcome: Literal["rolled_back", "nothing_written", "unpublished", "not_a_table"] | None
    run_id: str
    started_at: str
    table: str
    table_id: str | None
    task: str


class CiScope(TypedDict):
    environment: str
    expires_at: str | None
    kinds: list[Literal["deploy", "dry_run"]]
    repository: str
    rule_id: str
    sha: str | None
    used: bool


class CiToken(TypedDict):
    environment: str
    expires_at: str | None
    kinds: list[Literal["deploy", "dry_run"]]
    principal: str
    repository: str
    rule_id: str
    sha: str | None
    token: str
    used: bool


class Column(TypedDict):
    description: str | None
    description_source: Literal["project", "edited"] | None
    name: str
    nullable: bool
    tags: NotRequired[list[str]]
    type: str


class CommittedVersion(TypedDict):
    commit_sha: str | None
    created_at: str
    created_by: str
    deleted_at: str | None
    deleted_by: str | None
    file_count: int
    files: list[ArtifactFile]
    files_reused: int
    files_sent: int
    is_directory: bool
    manifest_sha256: str
    project_version_id: str | None
    run_id: str | None
    size_bytes: int
    task_run_id: str | None
    version: int


class RunningCopy(TypedDict):
    estimated_rows: int | None
    rows_read: int
    seconds: float
    source: str


class CopyProgress(TypedDict):
    done: int
    running: list[RunningCopy]
    total: int


class CopyReport(TypedDict):
    bad_values: NotRequired[dict[str, int]]
    error: NotRequired[str]
    files: NotRequired[int]
    hint: NotRequired[str | None]
    method: NotRequired[str]
    mode: NotRequired[Literal["full", "baseline", "incremental", "reload", "changes"]]
    notices: NotRequired[list[str]]
    null_cursors: NotRequired[int]
    rows: NotRequired[int | None]
    rows_compared: NotRequired[int]
    rows_deleted: NotRequired[int]
    rows_read: NotRequired[int]
    seconds: NotRequired[float]
    source: str
    status: NotRequired[Literal["pending", "running", "completed", "skipped", "failed"]]
    table: NotRequired[str]
    verified: NotRequired[bool | None]
    watermark: NotRequired[str | None]


class PythonCall(TypedDict):
    decimals: Literal["exact", "float"]
    function: str
    indexes: list[str]
    inputs: dict[str, str]
    keep_versions: int | None
    may_round: bool
    output: Literal["table", "artifact"]
    stream: list[str]
    takes_context: bool


class DeclaredAsset(TypedDict):
    close_missing: bool
    columns: dict[str, str]
    dbt: NotRequired[DbtNode]
    depends_on: list[str]
    description: str | None
    details: dict[str, Any]
    engine: Literal["duckdb", "spark"]
    evolve_schema: bool
    fingerprint: str
    key: list[str]
    materialize: Literal["table", "view"]
    name: str
    owner: str | None
    partition_by: list[str]
    path: str
    python: PythonCall | None
    reads: list[str]
    refresh: Literal["auto", "incremental", "full"]
    retries: int
    retry_delay_seconds: float
    sort_by: list[str]
    source: AssetSource | None
    sql: str | None
    sql_line: int
    tags: list[str]
    timeout_seconds: float | None
    valid_from: str | None
    watermark: str | None
    write: Literal["replace", "append", "merge", "history", "incremental", "snapshot"] | None


class KeptFiles(TypedDict):
    bytes: int
    files: int
    reason: Literal["other_version", "open_upload", "left_to_sweep"] | None


class DeletedVersion(TypedDict):
    commit_sha: str | None
    created_at: str
    created_by: str
    deleted_at: str | None
    deleted_by: str | None
    file_count: int
    freed_bytes: int
    freed_files: int
    is_directory: bool
    kept: list[KeptFiles]
    kept_bytes: int
    kept_files: int
    manifest_sha256: str
    project_version_id: str | None
    run_id: str | None
    size_bytes: int
    task_run_id: str | None
    uuid: str
    version: int


class Dependent(TypedDict):
    columns: list[str]
    depth: int
    effect: Literal["rows", "columns", "opaque"]
    repository: str | None
    table: str


class DeployedCheck(TypedDict):
    name: str
    on_failure: Literal["block", "warn", "keep"]


class DeployDiff(TypedDict):
    added: list[str]
    adopted: list[str]
    hints: list[str]
    jobs_added: list[str]
    jobs_changed: list[str]
    jobs_removed: list[str]
    materialization_changed: list[str]
    metadata_changed: list[str]
    removed: list[str]
    sql_changed: list[str]


class UnitTestResult(TypedDict):
    asset: str
    difference: str | None
    line: int
    name: str
    path: str


class WaitingReason(TypedDict):
    ahead: NotRequired[int]
    attempt: NotRequired[int]
    code: Literal["no_worker", "no_worker_of_kind", "user_limit", "starting", "workers_busy", "upstream", "retry"]
    limit: NotRequired[int]
    max_attempts: NotRequired[int]
    message: str
    next_attempt_at: NotRequired[str]
    other_workers: NotRequired[int]
    running: NotRequired[int]
    slots: NotRequired[int]
    upstream: NotRequired[list[str]]
    upstream_count: NotRequired[int]
    workers: NotRequired[int]


class Deploy(TypedDict):
    breaks: NotRequired[list[str]]
    checks: list[DeployedCheck]
    created_at: str
    diff: DeployDiff | None
    environment: str
    error_message: str | None
    finished_at: str | None
    hidden_adopted: int
    id: str
    inherited_policies: NotRequired[list[PolicyInForce]]
    jobs: list[str]
    kind: Literal["deploy", "dry_run", "rollback", "build"]
    lost_columns: NotRequired[list[str]]
    principal_id: str
    problems: list[str]
    project_version_id: str | None
    repository: str
    requested_ref: str | None
    resolved_sha: str | None
    rollback_to_project_version_id: str | None
    started_at: str | None
    status: Literal["queued", "running", "succeeded", "failed"]
    unit_tests: NotRequired[list[UnitTestResult]]
    waiting_for: WaitingReason | None
    warnings: list[str]


class Deployment(TypedDict):
    commit_sha: str | None
    project_version_id: str
    repository: str
    run_as: str | None
    updated_at: str


class DroppedTable(TypedDict):
    dropped_at: str
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    name: str
    namespace: str
    purge_after: str
    restorable: bool
    uuid: str


class Environment(TypedDict):
    deleted_at: str | None
    is_protected: bool
    name: str
    owns_storage: bool
    properties: dict[str, str]
    purge_after: str | None
    retention_days: int | None
    storage_options: dict[str, str]
    storage_root: str
    storage_secret_ref: str | None


class ViewReference(TypedDict):
    id: str | None
    name: str


class ExternalTable(TypedDict):
    description: str | None
    description_source: Literal["project", "edited"] | None
    expires_at: str | None
    expires_soon: bool
    file_count: int | None
    format: Literal["csv", "json", "parquet"] | None
    hidden_references: int
    inherited_policies: NotRequired[list[PolicyInForce]]
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    last_write_at: str | None
    location_pattern: str | None
    metadata_location: str | None
    name: str
    namespace: str
    notices: list[str]
    partition_by: list[str]
    references: list[ViewReference]
    row_count: int | None
    schema: list[Column]
    size_bytes: int | None
    snapshot_id: int | None
    sort_by: list[str]
    sql: str | None
    state: Literal["published", "not_published", "kept"]
    state_message: str | None
    uuid: str


class PondName(TypedDict):
    id: str
    major: int
    name: str
    version: str | None


class FoundPondTable(TypedDict):
    pond: PondName
    table: str
    write: str | None


class Grant(TypedDict):
    action: Literal["READ_ENVIRONMENT", "READ_NAMESPACE", "READ_TABLE", "SUBMIT_QUERY", "CREATE_TABLE", "WRITE_TABLE", "CREATE_BRANCH", "CREATE_NAMESPACE", "MANAGE_NAMESPACE", "DROP_NAMESPACE", "DROP_TABLE", "MANAGE_CONNECTION", "MAINTAIN_TABLE", "MANAGE_SECRET", "DEPLOY", "RUN", "MANAGE_ENVIRONMENT", "MANAGE_PRINCIPAL", "MANAGE_GROUP", "MANAGE_TOKEN", "MINT_TASK_TOKEN", "MANAGE_GRANT", "MANAGE_POLICY", "READ_AUDIT_LOG", "MANAGE_REPOSITORY", "MANAGE_PACKAGE_INDEX", "READ_QUERY_TEXT"] | None
    environment: str | None
    granted_at: str
    granted_by: str | None
    group_id: str | None
    id: str
    kind: Literal["INSTANCE", "ENVIRONMENT", "NAMESPACE", "TABLE"]
    namespace: str | None
    note: str | None
    principal_id: str | None
    role: Literal["VIEWER", "ANALYST", "DATA_SCIENTIST", "DATA_ENGINEER", "ADMIN"] | None
    subject: str | None
    table: str | None


class TableColumn(TypedDict):
    column: str
    table: str


GraphColumn = TypedDict("GraphColumn", {
    "from": list[TableColumn],
    "name": str,
    "type": str,
})


class GraphNode(TypedDict):
    labels: list[str]
    parents: list[int]
    table: str


class GraphTable(TypedDict):
    built_at: str | None
    changed_at: str | None
    columns: NotRequired[list[GraphColumn]]
    fresh_at: str | None
    has_failed_check: bool
    hidden_reads: int
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"] | None
    name: str
    reads: list[str]
    repository: str | None
    run_id: str | None
    state: Literal["published", "not_published", "kept"] | None
    task_status: Literal["pending", "ready", "running", "succeeded", "failed", "upstream_failed", "cancelled"] | None


class Group(TypedDict):
    created_at: str
    id: str
    name: str


class HeldWork(TypedDict):
    claimed_at: str | None
    id: str
    kind: Literal["query", "deploy", "task"]


class Impact(TypedDict):
    column: str | None
    dependents: list[Dependent]
    hidden: int
    table: str


class UploadLimits(TypedDict):
    max_bytes: int
    max_file_bytes: int
    max_files: int


class InstanceInfo(TypedDict):
    artifact_limits: UploadLimits
    is_local: bool
    version: str


class IssuedToken(TypedDict):
    expires_at: str | None
    key_id: str
    name: NotRequired[str]
    token: str


class Job(TypedDict):
    cron: str | None
    downstream: bool
    exclude: NotRequired[list[str]]
    freshness_seconds: float | None
    name: str
    notify_format: Literal["json", "slack", "teams"]
    on_change: bool
    on_deploy: bool
    publish: NotRequired[Literal["together", "all_or_nothing", "each"]]
    select: list[str]
    timezone: str
    upstream: bool
    webhook: str | None


class JobTrigger(TypedDict):
    cron: str | None
    kind: Literal["schedule", "freshness", "on_change", "on_deploy", "on_demand"]
    next_run_at: str | None
    paused: bool | None
    seconds: NotRequired[float]
    timezone: str | None


class JobObstacle(TypedDict):
    code: Literal["job_starts_soon", "job_waits", "no_run_principal", "run_principal_unusable"]
    message: str


class JobDetails(TypedDict):
    cron: str | None
    downstream: bool
    environment: str
    last_run_at: str | None
    last_run_id: str | None
    last_run_status: Literal["queued", "running", "succeeded", "failed", "cancelled"] | None
    last_run_trigger: Literal["manual", "api", "schedule", "change", "freshness", "deploy"] | None
    name: str
    next_run_at: str | None
    next_run_local: str | None
    paused: bool
    repository: str
    select: list[str]
    state: Literal["scheduled", "paused", "no schedule", "waiting", "waiting to start", "no run principal", "run principal unusable"]
    timezone: str | None
    triggers: list[JobTrigger]
    upstream: bool
    waiting_for: JobObstacle | None
    waits_for_run_id: str | None


class WaitingStart(TypedDict):
    job: str
    merged: int
    message: str
    missed: int | None
    requested_at: str
    requested_by: str | None
    scheduled_for: str | None
    trigger: Literal["manual", "api", "schedule", "change", "freshness", "deploy"]
    waits_for_run_id: str | None


class JobWaits(TypedDict):
    waiting: WaitingStart


class KeptByMaintenance(TypedDict):
    files_in_use: NotRequired[int]
    files_of_backups: NotRequired[int]
    files_of_branches: NotRequired[int]
    metastore_logs: NotRequired[int]
    recent_files: NotRequired[int]
    snapshots: NotRequired[int]
    unfinished_work: NotRequired[int]


class LastMaintenance(TypedDict):
    bytes_deleted: int | None
    files_compacted: int | None
    files_deleted: int | None
    finished_at: str
    run_id: str
    snapshots_expired: int | None
    status: Literal["succeeded", "conflict", "failed"]
    tags_removed: int | None


class LineageEdge(TypedDict):
    created_at: str
    query_run_id: str
    source_id: str
    source_snapshot_id: int | None
    target_id: str
    target_snapshot_id: int | None


class LineageGraph(TypedDict):
    hidden_tables: int
    tables: list[GraphTable]


class LineageNode(TypedDict):
    dropped: bool
    id: str
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    name: str


class ListedQuery(TypedDict):
    created_at: str
    error_cause: Literal["not_found", "permission_denied", "result_too_large", "timeout", "out_of_memory", "cancelled", "worker_lost", "internal", "invalid_query"] | None
    finished_at: str | None
    id: str
    kind: Literal["read", "write", "encode", "trace", "load", "policy", "external", "ingest", "maintenance", "care", "diff"]
    principal_id: str
    started_at: str | None
    status: Literal["QUEUED", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED"]
    submitter: str
    target: str | None
    waiting_for: WaitingReason | None


class MaintenanceReport(TypedDict):
    bytes_deleted: int
    conflict: bool
    dry_run: bool
    files_compacted: int
    files_deleted: int
    files_written: int
    kept: KeptByMaintenance
    snapshots_expired: int
    tags_removed: int


class MaintenanceRequest(TypedDict):
    dry_run: bool
    is_unasked: NotRequired[bool]
    keep_days: int
    keep_last: int
    older_than_hours: int
    only_compacts: NotRequired[bool]


class Maintenance(TypedDict):
    report: MaintenanceReport | None
    request: MaintenanceRequest


class MergedBranch(TypedDict):
    name: str
    tables: list[str]


class NamedTable(TypedDict):
    name: str
    namespace: str


class Namespace(TypedDict):
    path: str
    properties: dict[str, str]


class Notice(TypedDict):
    notice: str


class Notification(TypedDict):
    attempts: int
    delivered_at: str | None
    event: Literal["failed", "recovered", "test"]
    id: str
    job: str
    last_result: str | None
    max_attempts: int
    next_attempt_at: str | None
    repository: str
    run_id: str | None
    state: Literal["pending", "delivered", "failed"]


class OriginColumn(TypedDict):
    column: str
    ref: str


class Orphan(TypedDict):
    repository: str
    table: str


class OrphanedLocation(TypedDict):
    bytes: int
    bytes_deleted: int
    deleted: bool
    files: int
    files_deleted: int
    kept_because: str | None
    location: str
    newest_file_at: str
    recent: bool


class OrphanedLocations(TypedDict):
    complete: bool
    environment: str
    locations: list[OrphanedLocation]
    older_than_days: int


class Orphans(TypedDict):
    hidden: int
    orphans: list[Orphan]


class PackageIndex(TypedDict):
    created_at: str
    created_by: str
    credential_secret: str | None
    id: str
    name: str
    updated_at: str
    url: str


class PageAuditEvent(TypedDict):
    items: list[AuditEvent]
    next_cursor: str | None


class PageCheckResult(TypedDict):
    items: list[CheckResult]
    next_cursor: str | None


class Upload(TypedDict):
    artifact: str
    created_at: str
    expires_at: str
    manifest_sha256: str
    upload_id: str


class PageUpload(TypedDict):
    items: list[Upload]
    next_cursor: str | None


class PersonalToken(TypedDict):
    created_at: str
    expires_at: str | None
    key_id: str
    last_used_at: str | None
    name: str


class Policy(TypedDict):
    column: NotRequired[str]
    created_at: str
    created_by: str
    environment: str
    except_groups: NotRequired[list[str]]
    expression: str
    group_id: str | None
    id: str
    is_past_only: NotRequired[bool]
    is_table_dropped: NotRequired[bool]
    namespace: str | None
    notice: NotRequired[str]
    principal_id: str | None
    subject: str | None
    table: str | None
    tag: NotRequired[str]


class RippleRead(TypedDict):
    source: str | None
    table: str


class Ripple(TypedDict):
    f: str | None
    hidden_reads: int
    reads: list[RippleRead]
    ripple: str
    writes: list[str]


class PondLineage(TypedDict):
    columns: NotRequired[dict[str, str | dict[str, str | list[OriginColumn]]]]
    id: str
    major: int
    name: str
    parents: NotRequired[dict[str, str | dict[str, str | list[OriginColumn]]]]
    ripples: list[Ripple]
    version: str | None


class PondLineages(TypedDict):
    ponds: list[PondLineage]


class PondObject(TypedDict):
    ext: str
    f: str
    is_dir: bool
    name: str
    size: int


class PondObjects(TypedDict):
    name: NotRequired[str]
    objects: NotRequired[list[PondObject]]


class PondTrigger(TypedDict):
    cron: str | None
    job: str
    job_state: Literal["scheduled", "paused", "no schedule", "waiting", "waiting to start", "no run principal", "run principal unusable"]
    kind: Literal["schedule", "freshness", "on_change", "on_deploy", "on_demand"]
    next_run_at: str | None
    paused: bool | None
    seconds: NotRequired[float]
    timezone: str | None


class PondStatus(TypedDict):
    end_f: str | None
    gen: int
    has_pull: bool
    id: str
    kind: Literal["inlet", "pond", "outlet"]
    last_run_id: str | None
    major: int
    name: str
    start_f: str | None
    status: Literal["idle", "queued", "running", "blocked", "failed", "killed"]
    target_f: str | None
    triggers: list[PondTrigger]
    version: str | None


class PondStatuses(TypedDict):
    edges: list[list[str]]
    ponds: list[PondStatus]


class Principal(TypedDict):
    created_at: str
    id: str
    is_active: bool
    name: str
    type: Literal["USER", "SERVICE_ACCOUNT"]


class VisibleManifest(TypedDict):
    assets: list[DeclaredAsset]
    checks: list[Check]
    dbt_graph: NotRequired[list[GraphNode]]
    default_selection: NotRequired[str]
    details: dict[str, Any]
    hidden_assets: int
    jobs: list[Job]
    properties: dict[str, str]
    publish: NotRequired[Literal["together", "all_or_nothing", "each"]]
    repo: str | None
    version: str | None


class ProjectVersion(TypedDict):
    code_sha256: str
    code_uri: str
    commit_sha: str | None
    created_at: str
    deployed_by: str
    environment: str
    id: str
    manifest: VisibleManifest
    repository: str


class SchemaChanges(TypedDict):
    added: list[str]
    dropped: list[str]
    renamed: list[str]
    retyped: list[str]


class SampleValue(TypedDict):
    after: str | None
    before: str | None
    column: str


class SampleRow(TypedDict):
    change: Literal["added", "removed", "changed"]
    key: list[str | None]
    values: list[SampleValue]


class TableDiff(TypedDict):
    change: Literal["created", "changed", "renamed", "dropped"]
    changed_columns: list[ChangedColumn]
    changed_on_main: bool
    columns: SchemaChanges
    earlier_name: str | None
    key: list[str]
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    notice: str | None
    rows_added: int | None
    rows_changed: int | None
    rows_removed: int | None
    samples: list[SampleRow]
    table: str
    written_under_policy: bool


class SnapshotRows(TypedDict):
    rows: int
    snapshot_id: int


class QueryStatus(TypedDict):
    capture: NotRequired[str | None]
    columns: NotRequired[dict[str, int] | None]
    copying: NotRequired[CopyProgress | None]
    created_at: str
    diff: NotRequired[list[TableDiff] | None]
    error_cause: Literal["not_found", "permission_denied", "result_too_large", "timeout", "out_of_memory", "cancelled", "worker_lost", "internal", "invalid_query"] | None
    error_hint: str | None
    error_message: str | None
    error_type: str | None
    files_written: int | None
    finished_at: str | None
    has_rows: NotRequired[bool]
    id: str
    kind: Literal["read", "write", "encode", "trace", "load", "policy", "external", "ingest", "maintenance", "care", "diff"]
    lineage: list[str]
    maintenance: Maintenance | None
    notices: list[str]
    progress: float | None
    query_id: str
    result_text: NotRequired[str]
    row_count: int | None
    rows_deleted: int | None
    rows_inserted: int | None
    rows_updated: int | None
    rows_written: int | None
    schema_diff: SchemaChanges | None
    snapshot_id: int | None
    snapshots: NotRequired[list[SnapshotRows]]
    source: NotRequired[str | None]
    started_at: str | None
    status: Literal["QUEUED", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED"]
    tables: NotRequired[list[CopyReport] | None]
    target: str | None
    waiting_for: WaitingReason | None
    watermark: str | None
    write_mode: Literal["create", "replace", "append", "view", "merge", "insert", "update", "delete", "alter", "rename", "drop"] | None


class QuerySummary(TypedDict):
    created_at: str
    error_cause: Literal["not_found", "permission_denied", "result_too_large", "timeout", "out_of_memory", "cancelled", "worker_lost", "internal", "invalid_query"] | None
    finished_at: str | None
    id: str
    kind: Literal["read", "write", "encode", "trace", "load", "policy", "external", "ingest", "maintenance", "care", "diff"]
    started_at: str | None
    status: Literal["QUEUED", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED"]
    target: str | None
    waiting_for: WaitingReason | None


class RefreshReport(TypedDict):
    reason: NotRequired[str | None]
    rows_passed_over: NotRequired[int | None]
    steps: NotRequired[list[str]]
    way: NotRequired[Literal["skipped", "incremental", "full", "adopted"]]


class Release(TypedDict):
    column: str | None
    created_at: str
    created_by: str
    environment: str
    has_lapsed: bool
    id: str
    reason: str
    table: str


class Repository(TypedDict):
    created_at: str
    created_by: str
    credential_secret: str | None
    credential_username: str | None
    default_ref: str | None
    id: str
    kind: Literal["local", "https", "ssh"]
    name: str
    ssh_known_hosts: str | None
    updated_at: str
    url: str


class Retention(TypedDict):
    days: int | None
    expires_at: str | None
    kept: Literal["protected", "project_asset"] | None
    last_activity_at: str
    name: str
    namespace: str
    never: bool
    on: str | None
    set_at: str | None
    set_by: str | None
    source: Literal["table", "environment"] | None
    uuid: str


class RuleVerdict(TypedDict):
    reasons: list[str]
    rule_id: str


class RunSelection(TypedDict):
    changed: NotRequired[bool]
    downstream: bool
    exclude: NotRequired[list[str]]
    full_refresh: NotRequired[bool]
    restate_from: NotRequired[str]
    restate_to: NotRequired[str]
    select: list[str]
    upstream: bool


class Task(TypedDict):
    asset: str
    attempt: int
    attempts: list[Attempt]
    checks: list[CheckResult]
    error_message: str | None
    failure: TaskFailure | None
    finished_at: str | None
    id: str
    kept_check: bool
    kind: Literal["sql", "python", "spark", "ingest", "source_check"]
    max_attempts: int
    next_attempt_at: str | None
    query_run_id: str | None
    refresh: RefreshReport | None
    rows_written: int | None
    setting_back: bool
    started_at: str | None
    status: Literal["pending", "ready", "running", "succeeded", "failed", "upstream_failed", "cancelled"]
    timeout_seconds: float
    waiting_for: WaitingReason | None


class Run(TypedDict):
    cancel_requested: bool
    commit_sha: str | None
    created_at: str
    environment: str
    error_message: str | None
    failed_tasks: int
    finished_at: str | None
    hidden_tasks: int
    id: str
    job: str | None
    kind: Literal["full", "selection", "resume", "undo"]
    missed: int | None
    notifications: list[Notification]
    project_version_id: str
    publish: Literal["together", "all_or_nothing", "each"]
    repository: str
    resumed_from_run_id: str | None
    revision: int
    run_as: str
    scheduled_for: str | None
    selection: RunSelection
    started_at: str | None
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    task_count: int
    tasks: list[Task]
    trigger: Literal["manual", "api", "schedule", "change", "freshness", "deploy"] | None
    triggered_by: str
    undoes_run_id: str | None
    unpublished: list[str]


class RunSummary(TypedDict):
    cancel_requested: bool
    commit_sha: str | None
    created_at: str
    environment: str
    error_message: str | None
    failed_tasks: int
    finished_at: str | None
    id: str
    job: str | None
    kind: Literal["full", "selection", "resume", "undo"]
    missed: int | None
    project_version_id: str
    publish: Literal["together", "all_or_nothing", "each"]
    repository: str
    resumed_from_run_id: str | None
    revision: int
    run_as: str
    scheduled_for: str | None
    selection: RunSelection
    started_at: str | None
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    task_count: int
    trigger: Literal["manual", "api", "schedule", "change", "freshness", "deploy"] | None
    triggered_by: str
    undoes_run_id: str | None


class SchedulerStatus(TypedDict):
    active_runs: int
    heartbeat_at: str | None
    holder: str | None
    pending: int
    ready: int
    running: int


class SearchResult(TypedDict):
    column: str | None
    column_type: str | None
    job: str | None
    kind: Literal["table", "column", "run", "principal"]
    matched: str
    name: str
    namespace: str | None
    principal: str | None
    principal_type: Literal["USER", "SERVICE_ACCOUNT"] | None
    repository: str | None
    run_id: str | None
    snippet: str | None
    status: str | None
    table: str | None
    table_kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"] | None


class SearchResults(TypedDict):
    has_more: bool
    limit: int
    offset: int
    results: list[SearchResult]


class Secret(TypedDict):
    created_at: str
    created_by: str
    environment: str
    format_version: int
    id: str
    key_id: str
    name: str
    use: Literal["environment", "connection", "repository", "package_index"] | None
    use_target: str | None
    use_target_url: str | None


class ServerStatus(TypedDict):
    detail: NotRequired[str]
    status: str


class SignInLink(TypedDict):
    expires_at: str
    path: str


class SignInMethods(TypedDict):
    provider: str | None


class Snapshot(TypedDict):
    added_rows: int | None
    committed_at: str
    delete_file_count: int | None
    file_count: int | None
    is_ancestor: bool
    is_current: bool
    operation: str | None
    parent_snapshot_id: int | None
    refs: list[str]
    removed_rows: int | None
    run_id: str | None
    snapshot_id: int


class Spark(TypedDict):
    catalog_url: str | None
    conf: dict[str, str] | None
    master: str | None


class StartedSignIn(TypedDict):
    public_url: str
    state: str
    url: str


class StoppingCapture(TypedDict):
    is_running: bool


class Table(TypedDict):
    description: str | None
    description_source: Literal["project", "edited"] | None
    expires_at: str | None
    expires_soon: bool
    file_count: int | None
    format: Literal["csv", "json", "parquet"] | None
    hidden_references: int
    inherited_policies: NotRequired[list[PolicyInForce]]
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    last_write_at: str | None
    location_pattern: str | None
    metadata_location: str | None
    name: str
    namespace: str
    partition_by: list[str]
    references: list[ViewReference]
    row_count: int | None
    schema: list[Column]
    size_bytes: int | None
    snapshot_id: int | None
    sort_by: list[str]
    sql: str | None
    state: Literal["published", "not_published", "kept"]
    state_message: str | None
    uuid: str


class TableFiles(TypedDict):
    columns: list[str]
    file_count: int | None
    snapshot_id: int | None


class TableReader(TypedDict):
    last_read_at: str
    principal: str
    principal_id: str
    read_count: int


class TableHealth(TypedDict):
    checks: list[CheckResult]
    days: int
    last_maintenance: LastMaintenance | None
    readers: list[TableReader] | None


class TableLineage(TypedDict):
    depth: int
    direction: Literal["upstream", "downstream"]
    edges: list[LineageEdge]
    hidden_nodes: int
    nodes: list[LineageNode]
    root_id: str
    truncated: bool


class TableSummary(TypedDict):
    description: str | None
    description_source: Literal["project", "edited"] | None
    expires_at: str | None
    expires_soon: bool
    file_count: int | None
    kind: Literal["TABLE", "VIEW", "EXTERNAL", "ARTIFACT"]
    last_write_at: str | None
    metadata_location: str | None
    name: str
    namespace: str
    row_count: int | None
    size_bytes: int | None
    state: Literal["published", "not_published", "kept"]
    uuid: str


class TaggedColumn(TypedDict):
    column: str
    from_column: str | None
    from_table: str | None
    source: Literal["command", "header", "lineage"]
    table: str
    tag: str


class TaskLog(TypedDict):
    asset: str
    attempts: int
    complete: bool
    more: bool
    next_offset: int
    reset: bool
    run_id: str
    text: str


class TokenScope(TypedDict):
    asset_scope: list[str]
    environment: str


class WritingTask(TypedDict):
    copies_database: bool
    finished_at: str | None
    refresh: RefreshReport | None
    started_at: str | None


class WritingRun(TypedDict):
    commit_sha: str | None
    finished_at: str | None
    id: str
    job: str | None
    repository: str
    started_at: str | None
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    task: WritingTask
    trigger: Literal["manual", "api", "schedule", "change", "freshness", "deploy"] | None
    version: str | None


class WriteWindow(TypedDict):
    f: str | None
    previous_f: str | None


class TracedInput(TypedDict):
    snapshot_id: int | None
    table: str
    writes: NotRequired[list["TracedWrite"]]


class WritingQuery(TypedDict):
    finished_at: str | None
    id: str
    kind: Literal["read", "write", "encode", "trace", "load", "policy", "external", "ingest", "maintenance", "care", "diff"]
    started_at: str | None


class TracedWrite(TypedDict):
    committed_at: str | None
    hidden_inputs: int
    inputs: list[TracedInput]
    operation: str | None
    principal: str | None
    query: WritingQuery | None
    rows: NotRequired[int]
    run: WritingRun | None
    snapshot_id: int | None


class Trace(TypedDict):
    matched: int
    more_writes: int
    row_f: str | None
    run: WritingRun | None
    sources: list[str]
    table: str
    window: WriteWindow | None
    writes: list[TracedWrite]


class TrustExplanation(TypedDict):
    matching_rule_ids: list[str]
    rules: list[RuleVerdict]
    verdict: str


class TrustRule(TypedDict):
    conditions: dict[str, str]
    created_at: str
    created_by: str
    enabled: bool
    environment: str
    environment_id: str
    id: str
    issuer: str
    kinds: list[Literal["deploy", "dry_run"]]
    principal: str
    principal_id: str
    repository: str
    repository_id: str
    start_on_deploy_jobs: bool
    updated_at: str
    updated_by: str


class UndoneRun(TypedDict):
    id: str
    tables: list[str]
    undoes_run_id: str


class VersionWithFiles(TypedDict):
    commit_sha: str | None
    created_at: str
    created_by: str
    deleted_at: str | None
    deleted_by: str | None
    file_count: int
    files: list[ArtifactFile]
    is_directory: bool
    manifest_sha256: str
    project_version_id: str | None
    run_id: str | None
    size_bytes: int
    task_run_id: str | None
    version: int


class WhoAmI(TypedDict):
    ci_token: NotRequired[CiScope]
    name: str
    task_token: TokenScope | None
    type: Literal["USER", "SERVICE_ACCOUNT"]


class Worker(TypedDict):
    deploy_run_id: str | None
    heartbeat_at: str
    host: str | None
    id: str
    is_leaving: bool
    kept_slots: int
    query_run_id: str | None
    slots: int
    started_at: str
    status: Literal["alive", "lost"]
    takes: Literal["all", "interactive", "pipeline"]
    task_run_id: str | None
    version: str | None
    work: list[HeldWork]


class WrittenRows(TypedDict):
    files: int | None
    rows: int | None
    rows_inserted: int | None
    rows_updated: int | None
    schema_diff: SchemaChanges | None
    snapshot_id: int | None
