#include "base/json.h"
#include "base/text.h"
#include "base/variables.h"
#include "cli/context.h"
#include "cli/copy_report.h"
#include "cli/waiting.h"
#include "protocol/errors.h"

namespace lochan::cli {
namespace {

constexpr WorkKind ingest_work{.noun = "ingest",
                               .label = "Connecting",
                               .route = "E/queries",
                               .look_again = "query wait",
                               .timeout_exit = Exit::query_failed,
                               .ctrl_c_cancels = true};

std::optional<std::string> source_password(const std::string& url) {
  if (auto own = setting("SOURCE_PASSWORD")) return own;
  if (url.starts_with("postgres")) return variable("PGPASSWORD");
  return url.starts_with("mysql") || url.starts_with("mariadb") ? variable("MYSQL_PWD") : std::nullopt;
}

void ingest(Context& context) {
  if (!context.has("url") && !context.has("--secret"))
    throw usage_error("`lochan ingest` needs a URL or --secret.",
                      "For example: lochan ingest postgresql://user@host/shop --into bronze");
  Json request = context.body();
  if (!context.has("--secret")) request["password"] = or_null(source_password(context.text("url")));
  Waiter waiter(context);
  const Json status = waiter.finish(ingest_work, waiter.start("E/ingests", request));
  const Json& tables = list_of(status, "tables");
  for (const std::string& notice : texts_of(status, "notices")) note("Note", notice);
  if (!tables.empty() && context.is_json) {
    print_json(pick(status, {"id", "status", "rows_written", "notices", "tables"}));
  } else if (!tables.empty()) {
    context.show_list(tables);
  }
  for (const Json& table : tables) {
    for (const std::string& remark : remarks_on(table)) note("Note", remark);
    if (table["status"] == "failed") note("Failed", failure_of_table(table));
  }
  if (has_succeeded(status) || !tables.empty()) {
    check_query_succeeded(status);
    return;
  }
  throw Failure::remote({protocol::error_kind(text_or(status, "error_type")), text_or(status, "error_message"),
                         text_or(status, "error_hint")});
}

}  // namespace

Options checking_options(bool has_underscores) {
  return {flag("--verify",
               "Read each table again under the same snapshot, and compare row counts and each column's checksum.")
              .sent_as("verify"),
          option(has_underscores ? "--bad_values" : "--bad-values", "POLICY",
                 "What a value does that its type cannot hold, such as NaN in a decimal: become NULL and be counted "
                 "(the default), or fail its table.")
              .one_of("null|fail")
              .sent_as("bad_values")};
}

Commands ingest_commands() {
  return {
      {.words = "ingest",
       .summary = "Copy a database into tables.",
       .details = "A worker connects, and each table commits on its own. The password may come from "
                  "LOCHAN_SOURCE_PASSWORD, PGPASSWORD or "
                  "MYSQL_PWD. Patterns are those of LIKE, and commas separate them.",
       .options =
           Options{
               argument("url",
                        "Such as postgresql://user@host/shop. Also mysql, mariadb, sqlite, mssql, oracle and odbc.")
                   .optional()
                   .sent_as("url"),
               option("--into", "NAMESPACE", "Where the tables go. It is created if need be.")
                   .required()
                   .sent_as("into"),
               option("--secret", "NAME", "A secret bound to connections, with url, username or password.")
                   .sent_as("secret"),
               option("--schema", "PATTERNS", "Only these schemas.").repeatable().sent_as("schema"),
               option("--include", "PATTERNS", "Only these tables.").repeatable().sent_as("include"),
               option("--exclude", "PATTERNS", "Not these tables.").repeatable().sent_as("exclude"),
               option("--incremental", "SPEC",
                      "Copy only what is new in a table: `[schema.]table:column[@start][!upsert]`.")
                   .repeatable()
                   .sent_as("incremental"),
               option("--safety-lag", "SECONDS",
                      "The longest that a transaction takes to commit. PostgreSQL's tables need none.")
                   .integer(0)
                   .sent_as("safety_lag"),
               flag("--full-refresh", "Replace whatever the tables hold, and start incremental ones anew.")
                   .sent_as("full_refresh"),
               option("--readers", "N", "Connections that read one large table. By default one for each core, up to 8.")
                   .integer(1, 256)
                   .sent_as("readers"),
               option("--jobs", "N", "Tables at once.").integer(1, 256).sent_as("jobs"),
               option("--split", "RULE", "How to split a table: `table:method:key:readers`.")
                   .repeatable()
                   .sent_as("split"),
           } +
           checking_options(false) + Options{timeout_option(), env_option()} + break_glass_options(),
       .columns = copied_table_columns(),
       .run = ingest}};
}

}  // namespace lochan::cli
