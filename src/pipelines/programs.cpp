#include "pipelines/programs.h"

#include <format>

#include "access/tokens.h"
#include "base/json.h"
#include "base/text.h"
#include "catalog/artifact_uploads.h"
#include "catalog/environments.h"
#include "catalog/protection.h"
#include "pipelines/package_indexes.h"
#include "pipelines/supply.h"
#include "queue/work.h"

namespace lochan::pipelines {

Json provision_attempt(Transaction& transaction, const catalog::Actor& actor, const access::MasterKey& key,
                       const std::string& task_id, const Json& task) {
  const Json& asset = task["spec"]["asset"];
  Json order = {{"environment", actor.environment.name}};
  if (field(asset, "python").is_null()) {
    order["spark"] = spark_of(transaction, actor.environment);
  } else {
    order.update(
        transaction.row("SELECT code_uri, code_sha256 FROM project_versions AS v JOIN runs AS r ON v.id = "
                        "project_version_id WHERE r.id = ?1",
                        {task["run_id"]}));
    order["indexes"] = open_package_indexes(transaction, actor.environment, key, texts_of(asset["python"], "indexes"));
  }
  std::vector<std::string> readable;
  for (const Json& table : with_tables_beneath(transaction, actor.environment.id, texts_of(asset, "reads")))
    readable.insert(readable.end(), text_of(table, "key"));
  order["token"] = access::mint_attempt_token(transaction, actor.caller, actor.scope(), task_id, readable,
                                              Seconds(task["timeout_seconds"].get<double>()));
  return order;
}

void release_attempt(Transaction& transaction, const std::string& task_id) {
  catalog::end_uploads(transaction, "task_id", task_id);
  for (const std::string& token_id :
       transaction.texts("DELETE FROM tokens WHERE task_id = ?1 RETURNING id", {task_id})) {
    // One that still waits will fail for want of its token.
    for (const std::string& id : transaction.texts("SELECT w.id FROM work AS w JOIN queries AS q ON q.id = w.id WHERE "
                                                   "lease IS NOT NULL AND task_token_id = ?1",
                                                   {token_id}))
      queue::cancel_work(transaction, id);
  }
}

Json set_spark(Transaction& transaction, const catalog::Actor& actor, const Json& request) {
  // Its options decide what runs on the workers.
  actor.caller.require(access::Action::manage_environment, {});
  Json spark;
  if (const std::string master = text_or(request, "master"); !master.empty()) {
    spark = {{"master", master},
             {"conf", catalog::text_map(request, "conf")},
             {"catalog_url", text_or_null(text_or(request, "catalog_url"))}};
    if (!is_plain_line(master) || master.starts_with('-'))
      throw Error(ErrorKind::invalid, "The master is not one of Spark's.",
                  "Write it like spark://HOST:7077, yarn or local[4].");
    for (const auto& [name, value] : spark["conf"].items()) {
      if (!name.starts_with("spark.") || name.contains('=') || !is_plain_line(name + value.get<std::string>()))
        throw Error(ErrorKind::invalid, std::format("{} is not a setting of Spark.", excerpt(name)),
                    "Their names start with spark., and their values are one line.");
    }
  }
  transaction.update("environments", actor.environment.id, {{"spark", spark}});
  actor.audit(transaction, "ENVIRONMENT_SPARK_SET", {}, pick(spark, {"master"}));
  return spark_of(transaction, actor.environment);
}

Json spark_of(Transaction& transaction, const catalog::Environment& environment) {
  return pick(transaction.row("SELECT spark FROM environments WHERE id = ?1", {environment.id})["spark"],
              {"master", "conf", "catalog_url"});
}

}  // namespace lochan::pipelines
