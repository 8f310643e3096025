// Where tables, columns and rows come from, and what depends on them.
#include <format>
#include <map>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "cli/commands/data/data.h"
#include "cli/framework/tree.h"
#include "cli/output/terminal.h"

namespace lochan::cli {
namespace {

void note_unreadable(const Json& reply, const char* key) {
  if (const std::int64_t count = integer_of(reply, key); count > 0)
    print_line(std::format("Not shown: {} that you may not read.", counted(count, "table")));
}

std::string lineage_label(const Json& node) {
  return std::format("{}{}{}", text_of(node, "name"), node["kind"] == "VIEW" ? " (view)" : "",
                     flag_of(node, "dropped") ? " (dropped)" : "");
}

Tree lineage_tree(const Json& lineage) {
  const bool is_downstream = lineage["direction"] == "downstream";
  std::map<std::string, std::string> labels;
  for (const Json& node : lineage["nodes"]) labels[text_of(node, "id")] = lineage_label(node);
  std::map<std::string, std::vector<std::string>> next;
  for (const Json& edge : lineage["edges"])
    next[text_of(edge, is_downstream ? "source_id" : "target_id")].push_back(
        text_of(edge, is_downstream ? "target_id" : "source_id"));
  std::set<std::string> drawn;
  const auto grow = [&](this const auto& self, const std::string& id) -> Tree {
    if (!drawn.insert(id).second) return {labels[id] + " (see above)"};
    Tree tree{labels[id]};
    for (const std::string& other : next[id]) tree.branches.push_back(self(other));
    return tree;
  };
  return grow(text_of(lineage, "root_id"));
}

// Names of tables hold no character that either language would need escaped within quotes.
std::string lineage_diagram(const Json& lineage, bool is_dot) {
  std::string text = is_dot ? "digraph lineage {\n  rankdir=LR;\n  node [shape=box];\n" : "flowchart LR\n";
  std::map<std::string, std::size_t> numbers;
  for (const Json& node : lineage["nodes"]) {
    const std::size_t number = numbers.emplace(text_of(node, "id"), numbers.size()).first->second;
    text += is_dot ? std::format("  t{} [label=\"{}\"];\n", number, lineage_label(node))
                   : std::format("  t{}[\"{}\"]\n", number, lineage_label(node));
  }
  for (const Json& edge : lineage["edges"]) {
    text += std::format("  t{} {} t{}{}\n", numbers.at(text_of(edge, "source_id")), is_dot ? "->" : "-->",
                        numbers.at(text_of(edge, "target_id")), is_dot ? ";" : "");
  }
  const char* comment = is_dot ? "//" : "%%";
  if (const std::int64_t count = integer_of(lineage, "hidden_nodes"); count > 0)
    text += std::format("  {} Not shown: {} that you may not read.\n", comment, counted(count, "table"));
  if (flag_of(lineage, "truncated"))
    text += std::format("  {} There are more tables than one answer holds.\n", comment);
  return is_dot ? text + "}\n" : text;
}

// In JSON mode the reply itself is printed.
void present(const Context& context, const Json& reply, void (*print_for_people)(const Json&)) {
  if (context.is_json) {
    print_json(reply);
  } else {
    print_for_people(reply);
  }
}

void show_table_lineage(Context& context) {
  protocol::Parameters parameters = context.parameters();
  if (context.has("--downstream")) parameters.emplace_back("direction", "downstream");
  const Json reply = context.get(protocol::with_parameters(context.path("T/lineage"), parameters));
  if (context.has("--format")) {
    print(lineage_diagram(reply, context.text("--format") == "dot"));
    return;
  }
  present(context, reply, [](const Json& lineage) {
    print(lineage_tree(lineage).draw());
    note_unreadable(lineage, "hidden_nodes");
    if (flag_of(lineage, "truncated"))
      print_line("There are more tables than one answer holds. Lower --depth, or start from another.");
  });
}

void show_impact(Context& context) {
  present(context, context.get(protocol::with_parameters(context.path("E/impact"), context.parameters())),
          [](const Json& impact) {
            const Columns columns{column("table"), column("repository").drops(2),
                                  column("depth", Style::count).drops(1), column("effect"), column("columns").if_any()};
            if (!impact["dependents"].empty()) print(draw_listing(columns, impact["dependents"], output_screen()));
            if (impact["dependents"].empty() && impact["hidden"] == 0) print_line("Nothing depends on it.");
            note_unreadable(impact, "hidden");
          });
}

std::string build_in_words(const Json& build) {
  return std::format("{} at {}, in run {}. {}", text_or(build, "way", "written"),
                     short_time(text_of(build, "finished_at")), text_of(build, "run_id"), text_or(build, "reason"));
}

std::string manner_in_words(const Json& asset) {
  const std::string write = text_or(asset, "write");
  const std::string obstacle = text_or(asset, "obstacle");
  if (write.empty()) return "Its next run or deploy will tell.";
  if (write == "view") return "It is a view, and keeps no rows.";
  if (write == "copy") return "Each run copies it from its database.";
  if (write == "snapshot") return "Each run records what has changed, as a snapshot of dbt's.";
  if (write == "incremental" && obstacle.empty()) {
    return "Incremental by dbt's rules. A plain table would do that by itself, and also follow updated and deleted "
           "rows. "
           "Set materialized='table', unless the model must keep rows that its inputs no longer have.";
  }
  if (write == "incremental")
    return std::format(
        "Incremental by dbt's rules. A plain table would be rebuilt, as changes cannot be derived through {}.",
        obstacle);
  if (write != "replace") return std::format("Each run applies its query's rows by `write: {}`.", write);
  if (asset["refresh"] == "full") return "Rebuilt whenever an input has changed, as it has `refresh: full`.";
  if (!obstacle.empty()) return std::format("Rebuilt, as changes cannot be derived through {}.", obstacle);
  return asset["refresh"] == "auto" ? "Incremental, unless a rebuild costs less." : "Incremental, whatever it costs.";
}

void explain(Context& context) {
  present(context, context.get(context.path("T/refresh")), [](const Json& asset) {
    print_line(std::format("{}, of {}", text_of(asset, "asset"), text_of(asset, "repository")));
    print_line("Refresh: " + manner_in_words(asset));
    for (const std::string& step : texts_of(asset, "steps")) print_line("  " + step);
    const Json& run = asset["last_run"];
    print_line("Last run: " + (run.is_null() ? "none yet." : build_in_words(run)));
    if (run != asset["last_build"]) print_line("Last build: " + build_in_words(asset["last_build"]));
  });
}

std::string origins_in_words(const Json& origins) {
  if (origins.is_string()) return origins.get<std::string>();
  std::vector<std::string> names;
  for (const Json& origin : origins) names.push_back(text_of(origin, "ref") + '.' + text_of(origin, "column"));
  return join(names, ", ");
}

void add_ripple(Tree& tree, const Json& pond, const Json& ripple) {
  const std::string& name = text_of(ripple, "ripple");
  Tree& branch =
      tree.add(std::format("{} ({})", name, ripple["f"].is_null() ? "never run" : short_time(text_of(ripple, "f"))));
  for (const Json& read : ripple["reads"]) {
    branch.add("reads " + text_of(read, "table") + (read["source"].is_null() ? "" : ", of " + text_of(read, "source")));
  }
  if (const auto count = integer_of(ripple, "hidden_reads"); count > 0)
    branch.add(std::format("reads {} that you may not", counted(count, "table")));
  Tree& written = branch.add("writes " + name);
  const Json& parents = field(field(pond, "parents"), name);
  if (parents.is_string()) written.add("columns: opaque");
  if (!parents.is_object()) return;
  for (const auto& [column, origins] : parents.items()) {
    const Json& sources = pond["columns"][name][column];
    written.add(std::format("{} ← {}{}", column, origins_in_words(origins),
                            sources == origins ? "" : " ← " + origins_in_words(sources)));
  }
}

std::string timing_in_words(const Json& work) {
  const Json span = duration_of(work);
  return std::format("started {}, {}", short_time(text_or(work, "started_at")),
                     field(work, "finished_at").is_null() || !span.is_number()
                         ? "still running"
                         : std::format("finished {} ({})", short_time(text_of(work, "finished_at")),
                                       duration_text(Seconds(span.get<double>()))));
}

void add_author(Tree& tree, const Json& write) {
  const std::string by = write["principal"].is_null() ? "" : " by " + text_of(write, "principal");
  if (const Json& query = write["query"]; !query.is_null()) {
    tree.add(std::format("{} {}{}: {}", text_of(query, "kind"), text_of(query, "id"), by, timing_in_words(query)));
  } else if (const Json& run = write["run"]; !run.is_null()) {
    tree.add(std::format("run {} of {}{}, {}: {}", text_of(run, "id"), text_of(run, "repository"),
                         run["version"].is_null() ? "" : " version " + text_of(run, "version"), text_of(run, "status"),
                         timing_in_words(run)));
    tree.add(run["commit_sha"].is_null() ? "built from a working folder" : "commit " + text_of(run, "commit_sha"));
    const std::string way =
        text_or(run["task"]["refresh"], "way", flag_of(run["task"], "copies_database") ? "copy" : "");
    tree.add(std::format("task{}: {}", way.empty() ? "" : std::format(" ({})", way), timing_in_words(run["task"])));
  } else if (!by.empty()) {
    tree.add((write["operation"] == "outside" ? "written through the Iceberg catalog" : "written") + by);
  }
}

Tree write_tree(const Json& write) {
  Tree tree{std::format("{}snapshot {}, {}",
                        write.contains("rows") ? counted(integer_of(write, "rows"), "row") + " from " : "",
                        dump_json(write["snapshot_id"]),
                        write["committed_at"].is_null() ? "of which there is no record"
                                                        : "committed " + short_time(text_of(write, "committed_at")))};
  add_author(tree, write);
  for (const Json& input : write["inputs"]) {
    Tree& read =
        tree.add(std::format("read {} at snapshot {}", text_of(input, "table"), dump_json(input["snapshot_id"])));
    for (const Json& earlier : list_of(input, "writes")) read.branches.push_back(write_tree(earlier));
  }
  if (const auto count = integer_of(write, "hidden_inputs"); count > 0)
    tree.add(std::format("read {} that you may not", counted(count, "table")));
  return tree;
}

}  // namespace

void show_pond_lineage(Context& context) {
  present(context, context.get(protocol::with_parameters(context.path("E/data/lineage"), context.parameters())),
          [](const Json& lineage) {
            if (lineage["ponds"].empty()) print_line("No lineage is recorded for that.");
            for (const Json& pond : lineage["ponds"]) {
              Tree tree{std::string(trim(text_of(pond, "id") + ' ' + text_or(pond, "version")))};
              for (const Json& ripple : pond["ripples"]) add_ripple(tree, pond, ripple);
              print(tree.draw());
            }
          });
}

void show_trace(Context& context) {
  present(context, context.call("POST", context.path("E/data/trace"), context.body()), [](const Json& trace) {
    if (trace["matched"] == 0) {
      print_line(std::format("No row of {} matches.", text_of(trace, "table")));
      return;
    }
    const std::string previous = text_or(trace["window"], "previous_f");
    print_line(std::format("{}: {} matched. Newest window: ({}, {}]", text_of(trace, "table"),
                           counted(integer_of(trace, "matched"), "row"),
                           previous.empty() ? "NEVER" : short_time(previous),
                           short_time(text_or(trace, "row_f", "unknown"))));
    for (const Json& write : trace["writes"]) print(write_tree(write).draw());
    if (const auto more = integer_of(trace, "more_writes"); more > 0)
      print_line(std::format("Not shown: {}. Narrow the rows with --where.", counted(more, "earlier write")));
  });
}

Commands lineage_commands() {
  return {
      {.words = "table lineage",
       .summary = "Show the tables that a table was written from, or that it went into.",
       .options = {argument("table", "The table, as namespace.name."),
                   flag("--downstream", "Show those that it went into."),
                   option("--depth", "N", "How many steps to follow.").integer(1, 10).defaults_to("3").sent_as("depth"),
                   option("--format", "FORMAT", "Write a diagram instead of a tree.").one_of("mermaid|dot"),
                   env_option()},
       .run = show_table_lineage},
      {.words = "impact",
       .summary = "List the assets and views that depend on a table or a column.",
       .details = "The effect is `columns` if only those named take values from it, `rows` if it decides which rows "
                  "there are, and `opaque` if that is unknown.",
       .options = {argument("subject", "NAMESPACE.TABLE or NAMESPACE.TABLE.COLUMN.").sent_as("subject"), env_option()},
       .run = show_impact},
      {.words = "explain",
       .summary = "Tell how an asset is refreshed, and which way its last run took.",
       .options = {argument("table", "The asset, as namespace.name."), env_option()},
       .run = explain},
  };
}

}  // namespace lochan::cli
